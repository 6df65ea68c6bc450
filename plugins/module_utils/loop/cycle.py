"""One pass through the steps: starting commands, waiting, and judging how they end."""

from __future__ import annotations

import functools
import math
import random
import time
from collections.abc import Callable

from ..model.errors import LabError
from ..model.findings import Finding, signal_name
from ..model.spec import Step
from ..postmortem import crash, stuck
from ..postmortem.examiner import Examiner
from ..sandbox.base import Sandbox
from ..tracer.deadline import Deadline
from ..tracer.processes import Process, ProcessTree
from ..tracer.seccomp import CANNOT_RUN
from ..tracer.tracer import Tracer
from . import commands, ends, last_words, not_started, sanitizers
from .ends import Ending, Role
from .evidence import CurrentStep, Evidence
from .limits import LOOK_SECONDS, LimitGuard
from .log import Log
from .observer import CycleObserver, Job, child_name, was_killed_outright

_SHORTEST_POLL, _LONGEST_POLL = 0.0003, 0.05
_OUTPUT_LINES = 20
# For a cycle's profile:
_NOT_A_STOP = (Ending.LEFT_TO_ITS_STEP, Ending.ALLOWED_STATUS, Ending.GAVE_UP_AFTER_FAULT)


class CycleAborted(Exception):  # noqa: N818 - no error: a finding has made the remaining steps moot
    """Ends a cycle early."""


class NotCounted(CycleAborted):
    """Ends a cycle whose steps could not all run."""


class TimedOut(NotCounted):
    """An `until` was never met. The services are still stopped, so a deadlock shows as a hang."""


class StepCutShort(Exception):  # noqa: N818 - no error: the loop goes on with the next step
    """A fault has taken away the service that the step under way was waiting for."""


class Cycle:
    """What steps and services use to run commands and to wait, for the length of one cycle."""

    def __init__(
        self,
        tracer: Tracer,
        sandboxes: list[Sandbox],
        examiner: Examiner,
        evidence: Evidence,
        observer: CycleObserver,
        limits: LimitGuard,
        seed: str,
    ) -> None:
        self.tracer = tracer
        self.logs = evidence.logs
        self.evidence = evidence
        self.profile = evidence.profile
        self.observer = observer
        # Called as each step begins, and then as its deadline's `on_look`.
        self.on_wait: Callable[[float, float], None] | None = None
        self.steps: list[str] = []
        self.notes: set[str] = set()  # for the reports
        self.lists_libraries = False  # which takes too long for every cycle
        self.is_cut = False  # by a finding
        self.disturbances = 0  # stops, kills and signals so far
        # Called whenever a process has ended, to judge what runs beside the current step.
        self.watchers: list[Callable[[], None]] = []
        self._sandboxes = sandboxes
        self._examiner = examiner
        self._limits = limits
        self._seed = seed
        self._exits = -1

    @functools.cached_property
    def random(self) -> random.Random:
        return random.Random(self._seed)

    def enter(self, place: CurrentStep, description: str) -> None:
        if self.steps:
            self._end_step(last=False)
        self.tracer.allow_delays(True)
        if self.tracer.traps.is_active:
            self.tracer.traps.begin_step(place.step)
        if self.on_wait:
            self.on_wait(0, 0)
        self.evidence.place = place
        self.evidence.context = {
            "step": place.step,
            "service": place.service,
            "part_of": place.part_of,
            "during": description,
        }
        self.steps.append(description)
        self.profile.begin_step()

    def _end_step(self, *, last: bool) -> None:
        self.evidence.end_step(last=last)
        self.observer.missing.require_none()
        for log in self.logs.all:
            if log.end and log.counts:
                self.profile.add_activity(f"write to the log {log.name}")
        if self.lists_libraries:
            for tree in self.observer.jobs:
                for process in list(tree.alive.values())[: stuck.MOST_PROCESSES]:
                    self.profile.add_libraries(process)

    def end(self) -> None:
        self.take_crashes()
        self._judge_killed_members()
        self._end_step(last=True)
        names: dict[object, str] = {}
        for tree, job in self.observer.jobs.items():
            owner = job.output.owner
            first = names.get(owner) or (tree.root.name if tree.root else str(owner))
            names[owner] = tree.last_failed or first
        self.evidence.add_logged(names, self.observer.swallowed_faults)

    def launch(
        self,
        sandbox: Sandbox,
        command: str,
        step: Step,
        service: str | None = None,
        *,
        stays: bool = False,
        is_foreign: bool = False,
    ) -> Job:
        """Start a command, for a service or else for a step.

        One that `is_foreign` runs scripts that the bug's author has not written, and which may
        well try a program that is not there.
        """
        path = sandbox.output_path(service or f"step-{step['number']}")
        output = self.logs.output(sandbox, path, service or step["number"])
        tree = commands.launch(sandbox, command, step["user"], path, stays=stays, is_subject=True)
        job = self.observer.jobs[tree] = Job(
            sandbox, command, tree, output, step["status"], is_foreign, not service, output.end
        )
        if job.must_start:
            self.observer.missing.watch(sandbox, output, command)
        return job

    def deadline(self, step: Step) -> Deadline:
        return Deadline(self.tracer, step["timeout"], self.on_wait)

    def probe(
        self, sandbox: Sandbox, command: str, step: Step, service: str | None, deadline: Deadline
    ) -> bool:
        """Repeat a command until it exits 0. Its complaints until then are no findings."""
        began, path = time.monotonic(), f"{sandbox.out}/{service or 'until'}.probe"
        output = self.logs.output(sandbox, path, service)
        output.counts = False
        while True:
            # Held up, a probe would give the subject time that it does not otherwise have.
            user, launched = step["user"], time.monotonic()
            tree = commands.launch(sandbox, command, user, path, stays=False, is_subject=False)
            job = Job(sandbox, command, tree, output, step["status"])
            if not self.finish(job, deadline):
                break  # and so does the cycle, which ends the probe
            if tree.returncode == 0:
                return True
            self.require_found(job)
            # Probes in a row would take a whole CPU from the subject.
            if not self._pause(began, deadline, time.monotonic() - launched):
                break
        if job.must_start:
            # `missing | grep up` never succeeds, yet is no hang.
            self.observer.missing.watch_probe(sandbox, output)
        return False

    def finish(self, job: Job, deadline: Deadline) -> bool:
        """Wait for the command itself to end."""
        return self.wait(lambda: job.tree.returncode is not None, deadline)

    def wait(self, done: Callable[[], object], deadline: Deadline, gap: float = math.inf) -> bool:
        """Wait for something that follows from the tracer's events. Look at least every `gap`."""
        while not done():
            left = deadline.left()
            self._pump(min(left, gap))
            if not left:
                return bool(done())
        return True

    def poll(self, done: Callable[[], object], deadline: Deadline) -> bool:
        """Wait for something that has to be looked up, less often the longer it takes."""
        began = time.monotonic()
        while not done():
            if not self._pause(began, deadline):
                return False
        return True

    def _pause(self, began: float, deadline: Deadline, least: float = _SHORTEST_POLL) -> bool:
        """Pause between two polls. Return False if the last poll was the final one."""
        if not (left := deadline.left()):
            return False
        now = time.monotonic()
        end = now + min(_LONGEST_POLL, max(least, (now - began) / 10))
        while left and now < end:
            self._pump(min(left, end - now))
            left, now = deadline.left(), time.monotonic()
        return True

    def sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self._pump(seconds)
        while (left := end - time.monotonic()) > 0:
            self._pump(left)

    def before_signal(self, main: Process | None) -> None:
        """Take in what has happened. A condition may also want the signal to land at a site."""
        traps = self.tracer.traps
        end = time.monotonic() + (traps.before_signal(main) if main and traps.is_active else 0)
        self._pump(0)
        while not traps.is_ready_for_signal and (left := end - time.monotonic()) > 0:
            self._pump(left)
        traps.at_signal()

    def settle(self, tree: ProcessTree, cpu_seconds: float, deadline: Deadline) -> None:
        """Wait until a process tree has nothing left to do, or has had `cpu_seconds` in all."""

        def settled() -> bool:
            if not tree.root or not tree.is_idle():
                return tree.cpu_seconds() >= cpu_seconds
            # Threads are looked at in turn, and one may have woken another in between.
            events, idle = self.tracer.events, tree.is_idle()
            self._pump(0)
            return idle and events == self.tracer.events

        self.poll(settled, deadline)

    def _pump(self, seconds: float) -> None:
        self.tracer.pump(min(seconds, LOOK_SECONDS, self.evidence.keep_up()))
        self.logs.drain()
        self._limits.look()
        if self.tracer.is_interrupted:
            raise LabError("The run was interrupted.")
        if self._exits != self.tracer.exits:
            self._exits = self.tracer.exits
            for sandbox in self._sandboxes:
                sandbox.check()
            self.take_crashes()
            for watcher in self.watchers:
                watcher()

    def take_crashes(self) -> None:
        while taken := self.tracer.take_crash():
            name, process, fault = taken
            facts = fault.examined or crash.unexamined(name, process, fault)
            process.tree.failed |= self.evidence.add(facts, self._owner(process), fault)
        while self.observer.swallowed:
            process, fault, facts = self.observer.swallowed.pop(0)
            self.evidence.add(facts, self._owner(process), fault)

    def _owner(self, process: Process) -> object:
        job = self.observer.jobs.get(process.tree)
        return job and job.output.owner

    def _judge_killed_members(self, tree: ProcessTree | None = None) -> None:
        """Judge the deaths by signal that no step waits for, in one process tree or in all."""
        observer = self.observer
        for process in [killed for killed in observer.killed if tree in (None, killed.tree)]:
            context, job = observer.killed.pop(process), observer.jobs[process.tree]
            end = observer.end_of(process, job, Role.MEMBER)
            # The lab may have doomed its tree since, which does not excuse an earlier death.
            ending = ends.classify(end._replace(is_doomed=False, step=context.get("step")))
            name = signal_name(end.signal)
            if ending is Ending.KILLED:
                how: Finding = {"signal": name, "detail": ends.cause(end), "child": True}
                facts: Finding = {**self._facts("exit", job, process, how), **context}
                job.tree.crash_signals.add(end.signal)
                job.tree.failed |= self.evidence.add(facts, job.output.owner, ended=process)
            elif ending not in _NOT_A_STOP and was_killed_outright(process):
                what = f"{name} killed a child, {process.name}, before any handler ran"
                self.profile.unhandled[child_name(job, process, end.signal)] = what

    def _facts(self, kind: str, job: Job, process: Process | None, more: Finding) -> Finding:
        name = process.name if process else "sh"
        where: Finding = {"node": job.sandbox.node} if job.sandbox.node else {}
        return {
            **where,
            "kind": kind,
            "process": name,
            **more,
            "command": job.command,
            **self.evidence.context,
        }

    def _report_exit(self, job: Job, process: Process, how: Finding) -> None:
        """Record a finding that ends the cycle, unless it is ignored."""
        self.logs.read()
        if sanitizers.LEAK_CHECK_FAILED.encode() in job.output.text:
            raise LabError(f"{sanitizers.LEAK_CHECK_FAILED}. {sanitizers.LEAK_CHECK_ADVICE}")
        if process is job.tree.root and job.is_step:
            how = {**how, **last_words.of(job.output, job.since)}
        facts = self._facts("exit", job, process, how)
        if self.evidence.add(facts, job.output.owner, ended=process):
            raise CycleAborted

    def report_not_restarted(self, job: Job, old: Process, last: Process | None) -> None:
        """Report that an upgrade has left the service without a main process.

        `last` is the last process that has ended where the new main process should be.
        """
        self.take_crashes()
        if last and last.name == old.name and last is not old:
            self.judge_end(job, last, may_exit=False)
        elif not self.evidence.findings:
            detail = "The upgrade stopped it, and did not start it again."
            self._report_exit(job, old, {"status": 0, "detail": detail})

    def report_stuck(
        self, kind: str, job: Job, process: Process | None, detail: str, *, is_client: bool = False
    ) -> None:
        """Record a hang or a leftover, which ends the cycle. If it is ignored, kill it and go on.

        A client may hang because a service does, so those are examined along with it.
        """
        tree, others = job.tree, self.tracer.trees() - {job.tree}
        alive = f"{detail} Alive: {tree.names() or 'none'}."
        facts = self._facts(kind, job, process, {"detail": alive})
        served = [other for other in others if not other.is_load] if is_client else []
        stuck.examine(self._examiner, process, [tree, *served], facts)
        if self.evidence.add(facts, None if served else job.output.owner):
            for member in tree.alive.values():
                member.faults.clear()  # a handler that hangs is this event, and no crash besides
            raise CycleAborted
        self.tracer.kill(tree)
        self.take_crashes()

    def judge_end(
        self,
        job: Job,
        process: Process,
        role: Role = Role.AWAITED,
        *,
        may_exit: bool = True,
        is_disturbed: bool = False,
    ) -> Ending:
        """Act on the end of a command or a main process, and return it if the cycle goes on."""
        self.take_crashes()
        self.observer.killed.pop(process, None)
        self._judge_killed_members(job.tree)
        end = self.observer.end_of(process, job, role)
        ending = ends.classify(end._replace(may_exit=may_exit, is_disturbed=is_disturbed))
        if ending in (Ending.CRASHED, Ending.HANDED_ON) and job.tree.failed:
            raise CycleAborted
        if ending is Ending.CANNOT_RUN:
            raise self._cannot_run(job)
        if ending is Ending.KILLED:
            how: Finding = {"signal": signal_name(end.signal), "detail": ends.cause(end)}
            self._report_exit(job, process, how)
        elif ending in (Ending.FAILED, Ending.LEFT_UNASKED):
            self._report_exit(job, process, {"status": end.returncode})
        elif ending is Ending.ALLOWED_STATUS:
            what = f"{process.name} ended with the allowed status {end.returncode}"
            self.profile.add_excused(what)
        return ending

    def require_found(self, job: Job) -> None:
        """Raise an error if a probe or a stop command could not be run."""
        end = job.tree.root and self.observer.end_of(job.tree.root, job, Role.AUXILIARY)
        if end and ends.classify(end) is Ending.CANNOT_RUN:
            raise self._cannot_run(job)

    def _cannot_run(self, job: Job) -> LabError:
        status = job.tree.returncode
        problem = "was not found" if status == CANNOT_RUN[1] else "cannot be executed"
        self.logs.read()
        complaint = "".join(job.output.tail(job.output.end, 1))
        advice = not_started.of_interpreter(complaint, job.sandbox)
        return self.error(
            f"`{job.command}` ended with status {status}: a command {problem}. "
            + (advice or "Check its name and its mode, or `compile` it."),
            job.output,
        )

    def error(self, message: str, output: Log) -> LabError:
        """Return an error that ends with a command's last output."""
        self.logs.read()
        lines = output.tail(output.end, _OUTPUT_LINES)
        return LabError("\n    ".join([f"{message} Its output:" if lines else message, *lines]))
