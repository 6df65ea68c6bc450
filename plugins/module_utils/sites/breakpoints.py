"""Follows which modules each process maps, and hands its breakpoints' hits to the cycle's scripts.

A hit takes its breakpoint out, unless a script keeps it. The thread then runs the original
instruction in a single step, during which other threads can pass the site unseen.
"""

from __future__ import annotations

import contextlib
import functools
import heapq
import itertools
import math
import re
import signal
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..postmortem.files import ModuleStore
from ..postmortem.memory import DELETED, Mapping, parse_maps
from ..tracer import procfs, ptrace
from ..tracer.processes import Process
from ..tracer.registers import Registers
from ..tracer.tracer import Tracer
from ..tracer.traps import TrapHandler
from .address_space import AddressSpace
from .module import Module, Point
from .operations import operation_at

_LOADER = re.compile(r"ld(?:-linux[\w.-]*|-musl[\w.-]*|-[\d.]+)\.so[.\d]*")
_HOOK = "_dl_debug_state"  # an empty function, which the loader calls for debuggers
# The lab's own tools, and programs that run others by translating their code.
_LEFT_ALONE = re.compile(r"(?:.*/(?:busybox[^/]*|[bd]?a?sh)|.*/valgrind/.*)")
UNTIL_RELEASED = 3600.0  # the length of a hold that its script ends
_TRAP_CODES = (0x80, 1)  # of a breakpoint instruction, on x86 and on Arm


@dataclass(eq=False)
class Hit:
    """A thread at a breakpoint. Each script may ask for a hold, and for the breakpoint to stay."""

    space: AddressSpace
    tid: int
    point: Point
    registers: Registers
    seconds: float = 0
    keeps: bool = False


class Script:
    """What one cycle does with breakpoints. This one does nothing."""

    wants_runtime = True  # whether it has any use for glibc and its like
    is_ready_for_signal = True

    def arm_in(self, *spaces: AddressSpace) -> None:
        """Set its breakpoints in all that these processes have loaded."""
        for space in spaces:
            for module in list(space.bases):
                self.mapped(space, module)

    def needs(self, module: Module) -> set[int]:  # noqa: ARG002
        """Return the breakpoints that other scripts have to leave in."""
        return set()

    def mapped(self, space: AddressSpace, module: Module) -> None:
        """Take note that a process has loaded a module, which has not run yet."""

    def started(self, space: AddressSpace, tid: int) -> None:
        """Take note that a new thread or process is about to run."""

    def created(self, process: Process, creator: int, tid: int) -> None:
        """Take note of which thread has made a thread or process."""

    def executed(self, process: Process, former_name: str) -> None:
        """Take note that a process has become another program, which has not run yet."""

    def signalled(self, space: AddressSpace, tid: int, number: int) -> None:
        """Take note of a signal that a thread is about to get."""

    def arrived(self, hit: Hit) -> None:
        """Decide about a thread that has come to a breakpoint, which may be another script's."""

    def left(self, hit: Hit) -> None:
        """Take note that the thread goes on."""

    def look(self) -> float | None:
        """End the holds that are over, and return the seconds until the next look is needed."""
        return None

    def stood(self, hit: Hit) -> None:
        """Take note that a thread was waiting at a breakpoint when another faulted.

        That was a hold too.
        """

    def faulted(self, tid: int, point: Point | None) -> None:
        """Take note that a thread has faulted, and at which site if it is one."""

    def begin_step(self, verb: str | None) -> None:
        """Take note that the cycle begins a step."""

    def outwaits_commands(self) -> bool:
        """Return whether this step has had a hold that may make its command give up."""
        return False

    def before_signal(self, space: AddressSpace) -> float:  # noqa: ARG002
        """Return how long to wait for `is_ready_for_signal` before a step signals the process."""
        return 0

    def at_signal(self) -> None:
        """Take note that the wait of `before_signal` is over."""


class Breakpoints(TrapHandler):
    """The breakpoints of all processes in one sandbox."""

    def __init__(self, files: ModuleStore, tracer: Tracer) -> None:
        self.tracer = tracer
        self.spaces: dict[Process, AddressSpace] = {}
        self.failure: str | None = None  # why they cannot be used here after all
        self.has_spoilt_cycle = False  # a process had to be killed because of that
        self._files = files
        self._modules: dict[tuple[int, str], Module | None] = {}
        self._scripts: list[Script] = []
        self._timers: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()
        self._standing: dict[int, Hit] = {}  # by thread

    def begin_cycle(self, scripts: list[Script], step_seconds: float = math.inf) -> None:
        self._scripts, self._standing, self.step_seconds = scripts, {}, step_seconds
        self.has_spoilt_cycle = self.has_overrun = False
        self.is_active = bool(scripts or self.spaces)

    @property
    def modules(self) -> list[Module]:
        return list(filter(None, self._modules.values()))

    def needed(self, module: Module) -> set[int]:
        return {offset for script in self._scripts for offset in script.needs(module)}

    def has_company(self, process: Process) -> bool:
        """Return whether another of the subject's threads or processes could run during a hold."""
        return len(process.threads) > 1 or len(self.spaces) > 1

    def after(self, seconds: float, action: Callable[[], None]) -> None:
        heapq.heappush(self._timers, (time.monotonic() + seconds, next(self._order), action))

    def run_timers(self) -> float | None:
        while self._timers and self._timers[0][0] <= time.monotonic():
            with self._guarded():
                heapq.heappop(self._timers)[2]()
        waits = [max(0, when - time.monotonic()) for when, _, _ in self._timers[:1]]
        for script in self._scripts:
            with self._guarded():
                if (seconds := script.look()) is not None:
                    waits.append(seconds)
        return min(waits, default=None)

    def executed(self, process: Process, former_name: str) -> None:
        self.ended(process)
        for script in self._scripts:
            script.executed(process, former_name)
        is_shunned = process.emulated or _LEFT_ALONE.fullmatch(procfs.link(process.pid, "exe"))
        if self._scripts and not self.failure and not is_shunned:
            with self._guarded():
                self._scan(self._add(process, None))

    def started(self, process: Process, tid: int) -> None:
        with self._guarded():
            if tid == process.pid and process.parent in self.spaces:
                self._add(process, self.spaces[process.parent])
            for script in self._scripts if process in self.spaces else ():
                script.started(self.spaces[process], tid)

    def created(self, process: Process, creator: int, tid: int) -> None:
        for script in self._scripts:
            script.created(process, creator, tid)

    def signalled(self, process: Process, tid: int, number: int) -> None:
        if space := self.spaces.get(process):
            with self._guarded():
                for script in self._scripts:
                    script.signalled(space, tid, number)

    def ended(self, process: Process) -> None:
        if space := self.spaces.pop(process, None):
            space.close()

    def begin_step(self, verb: str | None) -> None:
        with self._guarded():
            for script in self._scripts:
                script.begin_step(verb)

    def faulted(self, process: Process) -> None:
        space = self.spaces.get(process)
        for tid in process.threads:
            with self._guarded():
                if space:
                    self._tell_of_fault(space, tid, Registers(tid))

    def _tell_of_fault(self, space: AddressSpace, tid: int, registers: Registers) -> None:
        for script in self._scripts:
            if tid in space.process.faults:
                script.faulted(tid, space.point_at(registers.counter))
            elif tid not in self._standing and (point := space.trap_before(registers.counter)):
                script.stood(Hit(space, tid, point, registers))

    def depart(self, tid: int, step: Callable[[int], bool]) -> bool:
        if not (hit := self._standing.pop(tid, None)):
            return True
        (module, offset), has_stepped = hit.point, True
        with self._guarded():
            for script in self._scripts:
                script.left(hit)
            if hit.point in hit.space.armed:
                hit.space.disarm(module, [offset])
                # After a signal it stays out, or a fast timer could keep the thread there for ever.
                if operation_at(hit.point).can_be_stepped and (has_stepped := step(tid)):
                    hit.space.arm(module, [offset])
        return has_stepped

    def withdraw(self) -> None:
        self._timers.clear()
        for space in self.spaces.values():
            with self._guarded():
                space.disarm_all()

    def before_signal(self, process: Process) -> float:
        with self._guarded():
            if space := self.spaces.get(process):
                return max((script.before_signal(space) for script in self._scripts), default=0)
        return 0

    def at_signal(self) -> None:
        for script in self._scripts:
            script.at_signal()

    @property
    def outwaits_commands(self) -> bool:
        return any(script.outwaits_commands() for script in self._scripts)

    @property
    def is_ready_for_signal(self) -> bool:
        return all(script.is_ready_for_signal for script in self._scripts)

    def trapped(self, process: Process, tid: int) -> float | None:
        info = ptrace.signal_info(tid)
        if not info:  # it has been killed, and must not seem to have died of a breakpoint
            return 0 if self.is_active else None
        if process.emulated:
            return None
        try:
            may_be_own = self.is_active and info.code in _TRAP_CODES
            seconds = self._trapped(process, tid, Registers(tid), info.code) if may_be_own else None
            return self._subjects_trap(process, tid) if seconds is None else seconds
        except ProcessLookupError:
            return 0
        except OSError as error:
            return self._give_up(process, f"it may not write to {process.name} ({error.strerror})")

    def _trapped(self, process: Process, tid: int, registers: Registers, code: int) -> float | None:
        address = registers.counter - (code == _TRAP_CODES[0])
        space = self.spaces.get(process)
        point = space and space.point_at(address)
        if not space or not point:  # its parent was not known, or loaded a library as it forked
            if not any(module.patched for module in self.modules):
                return None
            space = space or self._add(process, None)
            self._scan(space, tid)
            if not (point := space.point_at(address)):
                return self._foreign_trap(process, tid, address)
        if code != point[0].architecture.trap_code:
            return None
        if point == space.loader_hook:
            # The hook is empty, so any return instruction can stand for it, and its breakpoint can
            # stay. The CPU has to run that instruction itself, as it may keep a shadow stack.
            registers.jump(address - point[1] + point[0].return_after(point[1]))
            self._scan(space, tid)
            return 0
        registers.jump(address)
        hit = self._standing[tid] = Hit(space, tid, point, registers)
        for script in self._scripts:
            script.arrived(hit)
        if not hit.keeps:
            space.disarm(point[0], [point[1]])
        return hit.seconds

    def _subjects_trap(self, process: Process, tid: int) -> float | None:
        """Give up on breakpoints if the process uses SIGTRAP itself.

        A breakpoint that is hit while SIGTRAP is blocked makes the kernel drop its handler.
        """
        fields = procfs.status(tid)
        if any(procfs.has_signal(fields, mask, signal.SIGTRAP) for mask in ("SigCgt", "SigIgn")):
            self.failure = f"{process.name} uses SIGTRAP itself"
            if process in self.spaces:
                return self._give_up(process, self.failure)
        return None

    def _foreign_trap(self, process: Process, tid: int, address: int) -> float | None:
        """Handle a trap at which the lab has set no breakpoint.

        In a file's code it is the program's own. Elsewhere it may be a copy of the lab's.
        """
        mappings = parse_maps(procfs.whole(tid, "maps"))
        if any(each.start <= address < each.end and not each.inode for each in mappings):
            return self._give_up(process, f"{process.name} seems to copy its own code")
        return None

    def _give_up(self, process: Process, reason: str) -> float:
        self.failure, self.has_spoilt_cycle, self._scripts = reason, True, []
        process.tree.kill()
        return 0

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (ProcessLookupError, FileNotFoundError):
            pass  # it has just been killed
        except OSError as error:
            self.failure = f"it may not write to the subject's code ({error.strerror})"

    def _add(self, process: Process, parent: AddressSpace | None) -> AddressSpace:
        space = self.spaces[process] = AddressSpace(process, parent)
        return space

    def _scan(self, space: AddressSpace, tid: int | None = None) -> None:
        maps = parse_maps(procfs.whole(tid or space.process.pid, "maps"))
        code = (mapping for mapping in maps if mapping.inode and mapping.rights[1:] == "-xp")
        bases = ((self._module(tid or space.process.pid, part), part.base) for part in code)
        before, space.bases = space.bases, {module: base for module, base in bases if module}
        new = [module for module, base in space.bases.items() if before.get(module) != base]
        for module in new:
            space.load(module)
            if _LOADER.fullmatch(module.name):
                for offset in module.named(_HOOK)[:1]:
                    space.loader_hook = module, offset
                    space.arm(module, [offset])
            for script in self._scripts:
                if script.wants_runtime or not module.is_runtime:
                    script.mapped(space, module)

    def _module(self, tid: int, mapping: Mapping) -> Module | None:
        if (key := (mapping.inode, mapping.path)) not in self._modules:
            self._modules[key], path = None, mapping.path.removesuffix(DELETED)
            if copy := self._files.module(tid, mapping):
                debuginfo = functools.partial(self._files.debuginfo, path, copy)
                with contextlib.suppress(Exception):  # it is damaged, or of another architecture
                    self._modules[key] = Module(path, copy, debuginfo)
        return self._modules[key]
