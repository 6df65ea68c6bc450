"""One pass through the steps: starting commands, waiting, and judging how they end."""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from ..errors import LabError
from ..findings import signal_name
from ..userland.base import Userland
from ..watch.processes import Family, Process
from .commands import CANNOT_RUN, NOT_FOUND, Commands
from .evidence import Evidence, Place
from .logs import Log, Logs, Search

Step = dict[str, Any]

_SHORTEST_POLL, _LONGEST_POLL = 0.0003, 0.05
_OUTPUT_LINES = 20


class Over(Exception):  # noqa: N818 - no error: a finding has made the remaining steps moot
    """Ends a cycle early."""


class NotCounted(Over):
    """Ends a cycle whose steps could not all run."""


class Job(NamedTuple):
    """A command that was launched."""

    command: str
    family: Family
    output: Log
    status: list[int]  # exit codes that are no finding


class Cycle:
    def __init__(
        self, userland: Userland, commands: Commands, logs: Logs, evidence: Evidence, seed: str
    ) -> None:
        self.userland = userland
        self.tracer = userland.tracer
        self.logs = logs
        self.evidence = evidence
        self.random = random.Random(seed)
        self.steps: list[str] = []
        self.disturbances = 0  # stops, kills and signals so far
        # Called whenever a process has ended, to judge what runs beside the current step.
        self.watchers: list[Callable[[], None]] = []
        self.owners: dict[Family, object] = {}
        self._commands = commands
        self._exits = -1
        self._not_found = Search(NOT_FOUND)
        self._must_be_found: set[Log] = set()

    def enter(self, place: Place, description: str) -> None:
        if self.steps:
            self.end_step()
        self.tracer.context = self.evidence.place = place
        self.steps.append(description)

    def end_step(self, *, last: bool = False) -> None:
        self.evidence.end_step(last=last)
        for log in self._must_be_found:
            for found, _ in self._not_found.matches(log, partial=False):
                raise LabError(
                    f"A command was not found: {found.string}\nCorrect its name or `compile` it. "
                    "If this is meant to happen, give the step `status: [127]`."
                )

    def launch(
        self, command: str, step: Step, service: str | None = None, *, stays: bool = False
    ) -> Job:
        """Start a command, for a service or else for a `run` step."""
        path = f"{self.userland.out}/{service or 'step-' + step['number']}.out"
        output = self.logs.output(path, service or step["number"])
        if not set(CANNOT_RUN) & set(step["status"]):
            self._must_be_found.add(output)
        family = self._commands.launch(command, step["user"], path, stays=stays)
        self.owners[family] = output.owner
        return Job(command, family, output, step["status"])

    def probe(self, command: str, step: Step, service: str | None, deadline: float) -> bool:
        """Repeat a command until it exits 0. Its complaints until then are no findings."""
        began, path = time.monotonic(), f"{self.userland.out}/{service or 'until'}.probe"
        output = self.logs.output(path, service)
        output.counts = False
        while True:
            family = self._commands.launch(command, step["user"], path, stays=False)
            job = Job(command, family, output, step["status"])
            if not self.finish(job, deadline):
                self.tracer.kill(family)
                break
            if family.returncode == 0:
                return True
            self.require_found(job)
            if time.monotonic() >= deadline:
                break
            self.sleep(_poll_interval(began))
        if not set(CANNOT_RUN) & set(step["status"]):
            self._must_be_found.add(output)  # `missing | grep up` never succeeds, yet is no hang
        return False

    def finish(self, job: Job, deadline: float) -> bool:
        """Wait for the command itself to end."""
        return self.wait(lambda: job.family.returncode is not None, deadline)

    def wait(self, done: Callable[[], object], deadline: float) -> bool:
        """Wait for something that follows from the tracer's events."""
        while not done():
            left = deadline - time.monotonic()
            self._pump(max(0, left))
            if left <= 0:
                return bool(done())
        return True

    def poll(self, done: Callable[[], object], deadline: float) -> bool:
        """Wait for something that has to be looked up, less often the longer it takes."""
        began = time.monotonic()
        while not done():
            if time.monotonic() >= deadline:
                return False
            self.sleep(_poll_interval(began))
        return True

    def sleep(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        self._pump(seconds)
        while (left := deadline - time.monotonic()) > 0:
            self._pump(left)

    def settle(self, family: Family, cpu_seconds: float, deadline: float) -> None:
        """Wait until a family has nothing left to do, or has shown that it is always busy."""

        def settled() -> bool:
            if not family.root or not family.is_idle():
                return family.cpu_seconds() >= cpu_seconds
            # Threads are looked at in turn, and one may have woken another in between.
            events, idle = self.tracer.events, family.is_idle()
            self._pump(0)
            return idle and events == self.tracer.events

        self.poll(settled, deadline)

    def _pump(self, seconds: float) -> None:
        self.tracer.pump(seconds)
        if self.tracer.waiter.called:
            raise LabError("The run was interrupted.")
        if self._exits != self.tracer.exits:
            self._exits = self.tracer.exits
            self.userland.check()
            self.take_crashes()
            for watcher in self.watchers:
                watcher()

    def take_crashes(self) -> None:
        while self.tracer.crashes:
            name, process, fault = self.tracer.crashes.pop(0)
            address = None if fault.address is None else hex(fault.address)
            facts = {"kind": "crash", "process": name, "signal": signal_name(fault.signal)}
            process.family.failed |= self.evidence.add(
                {**facts, "pid": fault.pid, "address": address},
                fault.context or Place(),
                self.owners.get(process.family),
            )

    def report(self, kind: str, family: Family, process: str, **facts: Any) -> None:
        """Record a finding that ends the cycle, unless it is ignored."""
        finding = {"kind": kind, "process": process, **facts}
        if self.evidence.add(finding, self.evidence.place, self.owners.get(family)):
            raise Over

    def report_hang(self, family: Family, process: Process | None, detail: str) -> None:
        """As `report`, and what hangs is killed if the cycle goes on."""
        name = process.name if process else "sh"
        self.report("hang", family, name, detail=f"{detail} Alive: {family.names() or 'none'}.")
        self.tracer.kill(family)
        self.take_crashes()

    def judge_end(self, job: Job, process: Process, *, expected: bool = True) -> None:
        """Judge how a command or a main process ended. Status 0 is fine if it was `expected`."""
        self.take_crashes()
        returncode = process.returncode or 0
        # A shell hands on its child's signal as 128 and up. That is one event, not two.
        if process.crashed or returncode - 128 in job.family.crash_signals:
            if job.family.failed:
                raise Over
        elif returncode < 0:
            if -returncode not in process.sent:
                self.report("exit", job.family, process.name, signal=signal_name(-returncode))
        elif returncode not in job.status and (returncode or not expected):
            if process is job.family.root:
                self.require_found(job)
            self.report("exit", job.family, process.name, status=returncode)

    def require_found(self, job: Job) -> None:
        returncode = job.family.returncode
        if returncode in CANNOT_RUN and returncode not in job.status:
            problem = "was not found" if returncode == CANNOT_RUN[1] else "cannot be executed"
            raise self.error(
                f"`{job.command}` ended with status {returncode}: a command {problem}. "
                "Check its name and its mode, or `compile` it.",
                job.output,
            )

    def error(self, message: str, output: Log) -> LabError:
        """An error that ends with a command's last output."""
        self.logs.read()
        lines = output.tail(output.end, _OUTPUT_LINES)
        return LabError("\n    ".join([f"{message} Its output:" if lines else message, *lines]))


def _poll_interval(began: float) -> float:
    return min(_LONGEST_POLL, max(_SHORTEST_POLL, (time.monotonic() - began) / 10))
