"""Follows every process that the lab's shells start, from outside, with ptrace.

Only a tracer sees, as root and rootless alike, the crash of a process whose parent hides it and a
fault that loses the race with exit() in another thread. It calls waitpid(-1), so a program can
have one tracer, and whoever waits for anything must call `pump`: tracees stand still meanwhile.
"""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Callable
from typing import NamedTuple

from ..model.errors import LabError
from . import (
    calls,
    emulated,
    faults,
    first_arguments,
    kills,
    permissions,
    procfs,
    ptrace,
    seccomp,
    signals,
)
from .delays import Delays
from .freezing import ThreadFreezer
from .hooks import CALL, Hooks
from .observer import Observer
from .processes import Fault, Process, ProcessTree
from .restarts import Restarts
from .traps import TrapHandler
from .untraced_exec import UntracedExecs
from .waiting import EventWaiter

_STOP_SIGNALS = (signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
_EVENTS_AT_ONCE = 256  # so that a subject that never rests cannot hold off a time-out
_ASKED_TO_END = frozenset(number << 8 | 0x7F for number in signals.TERMINATING)  # wait statuses
_KILL_SECONDS = 30
_GO_BETWEEN = "a go-between"


class Crash(NamedTuple):
    """A process that a fault has ended, and its name at that time."""

    name: str
    process: Process
    fault: Fault


class Tracer:
    """Other packages see events through an `Observer`. They act through `Hooks`, and
    through a `TrapHandler` if they set breakpoints.
    """

    def __init__(self, contact: int, *, emulates: bool = False) -> None:
        """Set up a tracer. `contact` is a descriptor that ends a `pump` when it is readable."""
        self.observer = Observer()
        self.traps = TrapHandler()
        # Told of the calls of a tree that has a `service`. It returns for how long to hold each.
        self.before_call: Callable[[Process, int], float] = lambda _process, _tid: 0
        # Whether a setuid program would get its privileges here, were it not for the filter.
        self.honours_setuid = True
        self._waiter = EventWaiter(contact)
        self._crashes: list[Crash] = []
        self._delays = Delays(self._depart)
        self._freezer = ThreadFreezer()
        self._restarts = Restarts()
        self._untraced_execs = UntracedExecs()
        self.events = 0
        self.exits = 0
        self.examining_seconds = 0.0
        self.own = ProcessTree()  # the lab's shells and the container's first process
        self.strays = ProcessTree()  # processes whose parent was killed as it forked them
        self.system = ProcessTree()  # systemd, and what it starts that is no service of the bug's
        self.units: dict[tuple[str, str], ProcessTree] = {}  # by network namespace and name
        self._emulates = emulates
        self._threads: dict[int, Process] = {}
        self._newborn: set[int] = set()  # stopped, and not yet named by their parent's event
        self._unstarted: set[int] = set()  # named, and not yet seen to stop
        self._expected: dict[int, tuple[ProcessTree, bool]] = {}
        self._returning: set[int] = set()  # to stop again, after a call that the filter showed
        self._backlog = False
        self._recovering: set[str] = set()  # programs that have recovered from a fault

    def seize(self, pid: int, name: str, *, follow: bool) -> Process:
        """Attach to one of the lab's own processes; with `follow`, to its descendants too."""
        try:
            attached = ptrace.request(
                ptrace.SEIZE, pid, ptrace.FOLLOW if follow else ptrace.EXITKILL
            )
        except OSError as error:
            raise LabError(
                f"The lab may not trace {name} ({error.strerror}), so it would miss crashes. "
                + permissions.why_forbidden(pid)
            ) from error
        if not attached:
            raise LabError(f"{name.capitalize()} ended as soon as it started.")
        return self._add(pid, name, self.own)

    def enlist(self, process: Process, tree: ProcessTree | None = None) -> None:
        """Move a process that is traced already, by default among the lab's own."""
        del process.tree.alive[process.pid]
        process.tree = tree or self.own
        process.tree.add(process)

    def follow_system(self, systemd: Process) -> None:
        self._freezer.hold(systemd)
        ptrace.request(ptrace.SETOPTIONS, systemd.pid, ptrace.FOLLOW)
        systemd.name = "systemd"
        self.enlist(systemd, self.system)

    def release(self, process: Process) -> None:
        """Let a single-threaded process live on without the lab."""
        while ptrace.request(ptrace.INTERRUPT, process.pid):
            _, status = os.waitpid(process.pid, ptrace.WALL)
            if not os.WIFSTOPPED(status) or ptrace.request(ptrace.DETACH, process.pid):
                break
        del self._threads[process.pid], process.tree.alive[process.pid]

    def expect(self, shell: Process, tree: ProcessTree, *, grandchild: bool) -> None:
        """Make the shell's next child the root of `tree`.

        With `grandchild` it is that child's first child, and the one in between is killed.
        """
        self._expected[shell.pid] = (tree, grandchild)

    def perturb(self, hooks: Hooks) -> None:
        """Put a condition into effect on the subject, from the next event on."""
        self._delays.hooks = hooks

    def allow_delays(self, allowed: bool) -> None:
        """Turn delays on or off.

        They are turned off so that a step that has overrun is judged undisturbed.
        """
        if not allowed and self.traps.is_active:
            self.traps.withdraw()
        self._delays.allow(allowed)

    def end_hold(self, tid: int) -> None:
        """Let a thread that is held go on now."""
        self._delays.release(tid)

    def is_held(self, tid: int) -> bool:
        return tid in self._delays.waiting

    def held_seconds(self) -> float:
        """Return how long, so far, some thread has been delayed."""
        return self._delays.held_seconds()

    def freeze(self, process: Process) -> None:
        """Keep all threads of the process still until the next `pump`."""
        self._freezer.hold(process)

    def step_to_outermost(self, tid: int) -> tuple[tuple[int, int], bytes] | None:
        return self._freezer.step_to_outermost(tid)

    def take_crash(self) -> Crash | None:
        """Return the oldest crash that has not been taken yet."""
        return self._crashes.pop(0) if self._crashes else None

    @property
    def has_crashes(self) -> bool:
        return bool(self._crashes)

    def await_contact(self) -> None:
        """Handle events until the contact is readable. The caller must then read it."""
        while not self._waiter.called:
            self.pump(None)
        self._waiter.called = False

    @property
    def is_interrupted(self) -> bool:
        """Return whether the contact has become readable while nobody awaited it."""
        return self._waiter.called

    def require_contact(self) -> None:
        self._waiter.require_contact()

    def pump(self, timeout: float | None) -> None:
        """Wait up to `timeout` for events, and handle those that there are."""
        waiting = self._delays.waiting
        timers = (
            timeout,
            self.traps.run_timers() if self.traps.is_active else None,
            self._delays.next_release() if waiting else None,
            self._restarts.run_timers(),
            self._untraced_execs.next_look(),
        )
        timeout = min((seconds for seconds in timers if seconds is not None), default=None)
        behind = self._backlog or self._freezer.events
        if self._waiter.wait(0 if behind else timeout) or behind:
            self._take_events()
        for process in self._untraced_execs.take_detached():
            self._reattach(process)
        if waiting:
            self.traps.run_timers()  # one may have to take a breakpoint out of a thread's way
            self._delays.release_due()

    def _take_events(self) -> None:
        held = self._freezer.events
        for _ in range(_EVENTS_AT_ONCE):
            try:
                tid, status = held.popitem() if held else self._next_event()
            except ChildProcessError:
                tid = 0
            self._backlog = tid != 0
            if not tid:
                break
            self.events += 1
            self._handle(tid, status)
            # The caller may want to look before the sender goes on, as to a SIGKILL.
            # And in the restart of a unit, any exit may be the one that ends its stop.
            if status in _ASKED_TO_END or (self.units and not os.WIFSTOPPED(status)):
                break
        while self._newborn:
            self._adopt(self._newborn.pop())

    def _next_event(self) -> tuple[int, int]:
        """Return a thread and its wait status, or zeros. To see a child end sends its SIGCHLD."""
        flags, tid = ptrace.WALL | os.WNOHANG, -1
        if first_arguments.ARE_LOST:
            if not (event := os.waitid(os.P_ALL, 0, flags | os.WEXITED | os.WNOWAIT)):
                return 0, 0
            tid, process = event.si_pid, self._threads.get(event.si_pid)
            if process and process.parent and event.si_code != os.CLD_TRAPPED:
                first_arguments.note(process.parent.threads)
        return os.waitpid(tid, flags)

    def pump_until(self, done: Callable[[], object], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not done():
            left = deadline - time.monotonic()
            if left <= 0:
                return False
            self.pump(left)
        return True

    @property
    def thread_count(self) -> int:
        return len(self._threads)

    def trees(self) -> set[ProcessTree]:
        """Return the trees with a member that lives or is about to, but for `own` and `system`."""
        living = {process.tree for process in self._threads.values()}
        living.update(tree for tree, _ in self._expected.values())
        return living - {self.own, self.system}

    def kill(self, *trees: ProcessTree) -> None:
        for tree in trees:
            tree.kill()

        def gone() -> bool:
            awaited = [tree for tree, _ in self._expected.values()]
            return not any(tree.alive or tree in awaited for tree in trees)

        ended = self.pump_until(gone, _KILL_SECONDS)
        self.strays.doomed = False
        if not ended:
            names = ", ".join(tree.names() for tree in trees if tree.alive)
            raise LabError(
                f"SIGKILL did not end {names} in {_KILL_SECONDS} s. "
                "Look for a stuck disk or mount in the lab host's kernel log."
            )

    def _handle(self, tid: int, status: int) -> None:
        process = self._threads.get(tid)
        self._delays.forget(tid)  # it was killed as it waited
        if not os.WIFSTOPPED(status):
            self._newborn.discard(tid)
            self._unstarted.discard(tid)
            self._returning.discard(tid)
            self._freezer.late_steps.discard(tid)
            if process:
                self._ended(process, tid, os.waitstatus_to_exitcode(status))
        elif not process:
            self._newborn.add(tid)
        elif status >> 16:
            self._event(process, tid, status >> 16, os.WSTOPSIG(status))
        else:
            self._signalled(process, tid, os.WSTOPSIG(status))

    def _event(self, process: Process, tid: int, event: int, number: int) -> None:
        moment, seconds = None, 0.0
        if event == ptrace.EVENT_STOP:
            process.suspended = number in _STOP_SIGNALS
            if process.suspended:
                self._restarts.suspended(process, tid)
                ptrace.listen(tid)
                return
            if tid in self._unstarted:
                self._start(tid)
                return
            self._restarts.interrupted(process, tid)
        elif event == ptrace.EVENT_EXEC:
            if ptrace.event_message(tid) != tid:
                self._untraced_execs.programs.add(process.name)
            self._executed(process)
        elif event == ptrace.EVENT_SECCOMP:
            if process.tree is self.own:
                process.is_filtered |= bool(calls.call_of(tid))
            elif calls.note(process, tid, self._threads.values(), self.observer):
                self._returning.add(tid)
            if process.tree.service is not None and process.is_filtered:
                seconds = self.before_call(process, tid)
        elif event == ptrace.EVENT_EXIT:
            if tid == process.pid:
                self.observer.exiting(process)
            if process.has_untraced_threads:
                self._untraced_execs.first_thread_exits(process)
            if process.faults and (tid in process.faults or procfs.was_killed(process.pid, tid)):
                self._examine(process, tid)
            elif self._delays.hooks.has_delays and not procfs.was_killed(process.pid, tid):
                moment = "exit" if len(process.threads) == 1 else "thread-exit"
        else:
            child, moment = ptrace.event_message(tid), "fork"
            if child and child not in self._threads:
                self._born(process, child, event)
            if child and self.traps.is_active:
                self.traps.created(process, tid, child)
        if tid in process.faults:
            ptrace.request(ptrace.SYSCALL, tid)
        else:
            is_returning = tid in self._returning
            self._delays.resume(process, tid, moment, seconds=seconds, stops_at_call=is_returning)

    def _signalled(self, process: Process, tid: int, number: int) -> None:
        if process.tree is self.own and number != signal.SIGCHLD:
            if number in faults.SIGNALS:
                process.send(signal.SIGKILL)
            ptrace.request(ptrace.CONT, tid)  # withheld: a subject's `kill 0` spares the lab
            return
        if number == signal.SIGTRAP and self._was_breakpoint(process, tid):
            return
        if number == ptrace.SYSCALL_STOP:
            self._at_call(process, tid)
        else:
            signals.note_delivery(process, tid, number)
            self._restarts.signalled(process, tid, number)
            if self.traps.is_active:
                self.traps.signalled(process, tid, number)
        if process.emulated and number != ptrace.SYSCALL_STOP:
            if number in faults.SIGNALS and emulated.notice(
                process, tid, number, self.observer.context
            ):
                self._examine(process, tid)
            if process.faults:
                ptrace.request(ptrace.CONT, tid, number)
            else:  # a fault's signal may only be how the emulator notices a write
                moment = None if number in faults.SIGNALS else "signal"
                self._delays.resume(process, tid, moment, number)
        elif tid in process.faults:
            self._follow(process, tid, number)
        elif number == ptrace.SYSCALL_STOP:
            if not kills.catches(process.tree, tid):
                seconds = self.before_call(process, tid) if process.shows_each_call else 0
                self._delays.resume(process, tid, CALL, seconds=seconds)
        elif number in faults.SIGNALS and (
            f := faults.notice(process, tid, number, self.observer.context)
        ):
            # A JVM faults all the time, and is only examined once a fault is about to end it.
            f.is_routine = process.name in self._recovering
            is_suspect = f.entering and self.observer.is_suspect(process, tid, f)
            if is_suspect or not f.entering or not f.is_routine:
                self._examine(process, tid)
            if not f.entering and f.address is not None:
                faults.end_namespace_init(process)
            faults.deliver(f, tid)
        else:
            self._delays.resume(process, tid, "signal", number)

    def _at_call(self, process: Process, tid: int) -> None:
        self._restarts.at_call(process, tid)
        if tid in self._returning:
            self._returning.remove(tid)
            self.observer.after_overwrite(process, tid)

    def _was_breakpoint(self, process: Process, tid: int) -> bool:
        """Return whether a SIGTRAP was a breakpoint.

        If so, the thread goes on without the signal.
        """
        if tid in self._freezer.late_steps:
            self._freezer.late_steps.remove(tid)
            self._delays.resume(process, tid, None)
            return True
        fault = process.faults.get(tid)
        if fault and fault.entering:
            return False
        seconds = self.traps.trapped(process, tid)
        if seconds is not None and fault:
            self._delays.send_on(tid, ptrace.SYSCALL)
        elif seconds is not None:
            self._delays.resume(process, tid, None, seconds=0 if process.faults else seconds)
        return seconds is not None

    def _depart(self, tid: int) -> bool:
        return not self.traps.is_active or self.traps.depart(tid, self._freezer.step)

    def _follow(self, process: Process, tid: int, number: int) -> None:
        fault = process.faults[tid]
        if faults.is_fatal(fault, tid, number):
            self._examine(process, tid)
            faults.end_namespace_init(process)
        faults.follow(process, tid, number)
        if tid not in process.faults:
            self._recovering.add(process.name)
            self.observer.recovered(process, fault)
            self._delays.resume(process, tid, None)

    def _examine(self, process: Process, tid: int) -> None:
        """Have the observer examine a process's fault.

        `tid` is stopped. One event is one finding, so only the oldest open fault counts.
        """
        if not process.emulated:  # it may have raised its own limit, and would dump in every cycle
            procfs.forbid_core(process.pid)
        faulted, fault = next(iter(process.faults.items()), (0, None))
        if not fault or fault.examined or not faulted:
            return
        self._freezer.hold(process, besides=tid)
        self._freezer.await_stop(faulted)  # another thread's exit may have sent it on to its own
        if self.traps.is_active:
            self.traps.faulted(process)
        if not (fault.place and fault.registers):
            fault.place = procfs.stack_and_counter(faulted)
            fault.registers = ptrace.registers(faulted)
        began = time.monotonic()
        fault.examined = self.observer.examine(process, faulted, fault)
        self.examining_seconds += time.monotonic() - began

    def _born(self, parent: Process, tid: int, event: int) -> None:
        if tid in self._newborn:
            self._newborn.remove(tid)
            stopped = True
        elif ptrace.is_traced(tid):
            stopped = False
        else:
            return  # it has come and gone before its parent's event was read
        if event == ptrace.EVENT_CLONE and os.access(f"/proc/{parent.pid}/task/{tid}", os.F_OK):
            self._add_thread(parent, tid)
        else:
            self._add_child(parent, tid)
        if stopped:
            self._start(tid)
        else:
            self._unstarted.add(tid)

    def _start(self, tid: int) -> None:
        process = self._threads[tid]
        self._unstarted.discard(tid)
        self._restarts.started(process, tid)
        is_subject = process.tree.is_subject
        if not process.tree.follows_children:
            ptrace.request(ptrace.SETOPTIONS, tid, ptrace.EXITKILL)
        # A fault that races with `main`'s exit may be over before the tracer can react to it. For
        # first threads that is rare, and a stop at every exit would cost a short cycle 3% more.
        if tid != process.pid or (is_subject and self._delays.hooks.has_delays):
            faults.stop_at_exit(tid)
        if is_subject:
            self._delays.hooks.place(process, tid)
            if self.traps.is_active:
                self.traps.started(process, tid)
        self._delays.resume(process, tid, "birth")

    def _adopt(self, tid: int) -> None:
        """Place a newborn whose parent's event is late, or was lost to a SIGKILL."""
        fields = procfs.status(tid)
        leader = int(fields.get("Tgid", [tid])[0])
        parent = self._threads.get(int(fields.get("PPid", [0])[0]))
        if leader != tid and leader in self._threads:
            self._add_thread(self._threads[leader], tid)
        elif parent:
            self._add_child(parent, tid)
        else:
            self._add(tid, procfs.executable_name(tid), self.strays)
        self._start(tid)

    def _add_child(self, parent: Process, pid: int) -> None:
        if parent.tree is not self.own:
            self._add(pid, parent.name, parent.tree, parent).emulated = parent.emulated
            self.observer.forked(parent, is_thread=False)
            return
        tree, grandchild = self._expected.pop(parent.pid, (self.strays, False))
        if grandchild:
            self._add(pid, _GO_BETWEEN, self.own, parent)
            self._expected[pid] = (tree, False)
            return
        self._add(pid, "sh", tree, parent)
        if parent.name == _GO_BETWEEN:
            parent.send(signal.SIGKILL)

    def _add(
        self, pid: int, name: str, tree: ProcessTree, parent: Process | None = None
    ) -> Process:
        process = self._threads[pid] = Process(pid, name, tree)
        process.parent, process.is_filtered = parent, bool(parent and parent.is_filtered)
        tree.add(process)
        return process

    def _add_thread(self, process: Process, tid: int) -> None:
        process.threads.add(tid)
        self._threads[tid] = process
        self.observer.forked(process, is_thread=True)

    def _reattach(self, process: Process) -> None:
        """Go on with a process in which an untraced thread has executed a program."""
        if not self._untraced_execs.seize(process):
            self._ended(process, process.pid, procfs.zombie_returncode(process.pid))
            return
        self._freezer.hold(process)
        self._executed(process)
        os.kill(process.pid, signal.SIGCONT)

    def _executed(self, process: Process) -> None:
        if process.faults:  # a handler that answers a fault by starting afresh
            self._crashed(process, next(iter(process.faults.values())))
            process.faults.clear()
        for tid in process.threads:
            self._restarts.forget(process, tid)
        for tid in process.threads - {process.pid}:
            del self._threads[tid]
        process.threads = {process.pid}
        if process.tree is not self.own:
            former_name = process.name
            process.name = procfs.executable_name(process.pid) or former_name
            process.emulated = self._emulates and emulated.is_emulator(process.pid)
            if process.tree is self.system:
                namespace = procfs.link(process.parent.pid, "ns/net") if process.parent else ""
                for group in procfs.control_groups(process.pid):
                    if tree := self.units.get((namespace, group)):
                        self._join_unit(process, tree)
            if process.tree.is_subject:
                self._disturb_program(process, former_name)
            process.has_executed = True
            is_filtered = process.is_filtered and self.honours_setuid
            if is_filtered and seccomp.withholds_privileges(process.pid):
                self.honours_setuid = False  # once is enough, as the container is to end
                raise seccomp.PrivilegesWithheld(process.name)
            self.observer.executed(process)

    def _disturb_program(self, process: Process, former_name: str) -> None:
        self._delays.hooks.executed(process)
        if self.traps.is_active:
            self.traps.executed(process, former_name)
        # The filter fails the calls of a thread that has no tracer.
        if not (self._delays.hooks.follows_threads or process.is_filtered or process.tree.service):
            self._untraced_execs.leave_threads_untraced(process)

    def _join_unit(self, process: Process, tree: ProcessTree) -> None:
        tree.from_systemd.append(process)
        self.enlist(process, tree)
        if self._delays.hooks.has_delays:
            faults.stop_at_exit(process.pid)
        self._delays.hooks.place(process, process.pid)

    def _ended(self, process: Process, tid: int, returncode: int) -> None:
        del self._threads[tid]
        process.threads.discard(tid)
        self._restarts.forget(process, tid)
        if tid != process.pid:
            return
        if process.parent:
            self._restarts.child_ended(process.parent)
        self.exits += 1
        process.returncode = returncode
        del process.tree.alive[tid]
        if self.traps.is_active:
            self.traps.ended(process)
        if returncode < 0 and -returncode not in {*process.sent, *process.senders}:
            process.was_taken_along = signals.is_taken_along(process, -returncode)
        process.tree.last_ended = process
        if returncode > 0:
            process.tree.last_failed = process.name
        self._expected.pop(tid, None)
        fault = next(iter(process.faults.values()), None)
        if (
            not fault
            and -returncode in faults.SIGNALS
            and -returncode not in process.expected_faults
        ):
            fault = Fault(-returncode, self.observer.context)
        if fault and process.tree is not self.own:
            process.crashed = True
            self._crashed(process, fault)
        if process.tree is not self.own:
            self.observer.ended(process)
        process.parent = None  # or a chain of forks would never be freed

    def _crashed(self, process: Process, fault: Fault) -> None:
        process.tree.crash_signals.add(fault.signal)
        self._crashes.append(Crash(process.name, process, fault))
