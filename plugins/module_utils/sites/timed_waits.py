"""Tells whether other threads are still going to act by themselves while one is held."""

from __future__ import annotations

import ctypes
import platform
import time
from collections.abc import Callable

from ..tracer import procfs
from ..tracer.processes import Process, ProcessTree
from .address_space import AddressSpace
from .breakpoints import Breakpoints
from .rest import Rest

# The calls that may wait for a time, each with the index of that argument, or None for a sleep.
_POINTERS: dict[str, dict[int, int | None]] = {
    "x86_64": {35: None, 230: None, 219: None, 202: 3, 271: 2, 23: 4, 270: 4, 128: 2, 441: 3},
    "aarch64": {101: None, 115: None, 128: None, 98: 3, 73: 2, 72: 4, 137: 2, 441: 3},
}
# A futex may be given a time to wait until. The other time-outs begin with their whole seconds.
_FUTEX = {"x86_64": 202, "aarch64": 98}
_MILLISECONDS = {"x86_64": {7: 2, 232: 3, 281: 3}, "aarch64": {22: 3}}
# A thread that polls gets the first time to give up, and one that waits once gets the second.
# A daemon always has timers running, so only the threads that race with the held one get long.
_BYSTANDER_SECONDS, _AWAITED_SECONDS = (0.3, 3.0), (3.0, 30.0)

_Wait = tuple[int, str]  # a thread, and how often it has waited before


class _Patience:
    """How long to wait for some threads: first for any of their waits, and then for the last."""

    def __init__(self, polling_seconds: float, longest_seconds: float) -> None:
        now = time.monotonic()
        self._polling_end, self._end = now + polling_seconds, now + longest_seconds
        self._last_waits: set[_Wait] | None = None

    def is_over(self, pending: list[int], may_last: Callable[[_Wait], bool]) -> bool:
        now = time.monotonic()
        if now < self._polling_end or not pending:
            return not pending
        waits = {(tid, _waits_so_far(tid)) for tid in pending}
        if self._last_waits is None:
            self._last_waits = set(filter(may_last, waits))
        return self.has_run_out or self._last_waits.isdisjoint(waits)

    @property
    def has_run_out(self) -> bool:
        return time.monotonic() > self._end


class _Places:
    """Where threads have waited. One that polls comes back, and one that moves on does not."""

    def __init__(self) -> None:
        self._first_waits: dict[tuple[int, tuple[int, int]], str] = {}

    def is_new(self, tid: int) -> bool:
        """Return whether the thread is in its first wait at this place."""
        if not (place := procfs.stack_and_counter(tid)):
            return False
        waits = _waits_so_far(tid)
        return self._first_waits.setdefault((tid, place), waits) == waits


class TimedWaits:
    """One wait for the sleeps and time-outs of all threads that are not held."""

    def __init__(
        self, breakpoints: Breakpoints, is_awaited: Callable[[Process, int], bool]
    ) -> None:
        """Begin to wait. `is_awaited` tells whether a thread races with the held one."""
        self._breakpoints = breakpoints
        self._is_awaited = is_awaited
        threads = self._threads(self._subject_trees())
        self._at_first = {(tid, _waits_so_far(tid)) for _, tid in threads}
        self._for_bystanders = _Patience(*_BYSTANDER_SECONDS)
        self._for_awaited = _Patience(*_AWAITED_SECONDS)
        self._places = _Places()
        self._rest: Rest | None = None

    def are_over(self) -> bool:
        """Return whether to stop waiting.

        A thread whose wait has ended has yet to do what follows it, which is where the race is.
        It may also come to rest in a further wait.
        """
        if not self._have_ended():
            self._rest = None
            return False
        self._rest = self._rest or Rest(self._breakpoints)
        return self._rest.has_come() and self._have_ended()

    def _have_ended(self) -> bool:
        trees, spaces = self._subject_trees(), self._breakpoints.spaces
        if any(not tree.root for tree in trees):
            return False  # the step's command is about to start
        pending = {tid: p for p, tid in self._threads(trees) if _goes_on(p, tid, spaces.get(p))}
        if not self._for_bystanders.is_over(list(pending), lambda wait: wait not in self._at_first):
            return False
        awaited = [tid for tid, process in pending.items() if self._is_awaited(process, tid)]
        moving_on = [tid for tid in awaited if self._places.is_new(tid)]
        delaying = set(filter(self._has_awaited_ancestor, set(pending.values())))
        awaited += [tid for tid, process in pending.items() if process in delaying]
        if not self._for_awaited.is_over(awaited, lambda _: True):
            return False
        return not moving_on or self._for_awaited.has_run_out

    def _has_awaited_ancestor(self, process: Process) -> bool:
        """Return whether an awaited thread may wait for this process, as a shell does for `sleep`.

        Its system call does not tell, as a parent may wait in any, such as `poll` or `sigsuspend`.
        """
        parent = process.parent
        if not parent or parent.returncode is not None:
            return False
        is_awaited = any(self._is_awaited(parent, tid) for tid in parent.threads)
        return is_awaited or self._has_awaited_ancestor(parent)

    def _subject_trees(self) -> list[ProcessTree]:
        return [tree for tree in self._breakpoints.tracer.trees() if tree.is_subject]

    def _threads(self, trees: list[ProcessTree]) -> list[tuple[Process, int]]:
        """Return the threads that are not held. A shell has no breakpoints, but may yet signal."""
        tracer, processes = self._breakpoints.tracer, set(self._breakpoints.spaces)
        processes.update(*(tree.alive.values() for tree in trees))
        return [(p, tid) for p in processes for tid in p.threads if not tracer.is_held(tid)]


def _waits_so_far(tid: int) -> str:
    return "".join(procfs.status(tid).get("voluntary_ctxt_switches", ()))


def _goes_on(process: Process, tid: int, space: AddressSpace | None) -> bool:
    """Return whether a thread is at work, or may wake with no help before the lab gives up."""
    state, call = procfs.state(process.pid, tid), procfs.system_call(tid)
    if state in (b"", b"Z"):
        return state == b"Z" and len(process.threads) == 1  # whose end is about to wake its parent
    modules = space.bases if space else ()
    is_32_bits = any("CS_MODE_32" in module.architecture.capstone for module in modules)
    if state != b"S" or not call or is_32_bits:
        return True
    (number, *arguments), machine, longest = call, platform.machine(), _AWAITED_SECONDS[-1]
    if (index := _MILLISECONDS[machine].get(number)) is not None:
        return 0 <= ctypes.c_int(arguments[index]).value <= 1000 * longest
    if number not in _POINTERS[machine]:
        return False
    index = _POINTERS[machine][number]
    if index is None:
        return True
    if not arguments[index] or number == _FUTEX[machine] or not space:
        return bool(arguments[index])
    return int.from_bytes(space.read(arguments[index], 8), "little") <= longest
