"""What each step does. A new one needs a method here, and a form in bugfile/steps.py."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator

from ..model.faults import rule_words
from ..model.spec import Step
from ..sandbox.nodes import Nodes
from ..tracer.processes import Process, ProcessTree
from . import unwatched
from .cycle import Cycle, CycleAborted, StepCutShort, TimedOut
from .ends import Ending, Role
from .evidence import CurrentStep
from .observer import Job
from .service import RunningService
from .troubles import Troubles
from .upgrade import Upgrades

# Load has begun when its command sleeps, or has had this much of a CPU.
_BACKGROUND_CPU_SECONDS = 0.02
_POLL_SECONDS = 2.0


class StepRunner:
    """Performs steps within one cycle. The plan has filled in `timeout`, `user` and `status`."""

    def __init__(
        self,
        cycle: Cycle,
        services: dict[str, RunningService],
        nodes: Nodes,
        upgrades: dict[str, Upgrades],
        troubles: Troubles,
    ) -> None:
        """Set up the steps of a cycle. `upgrades` has those of each node."""
        self.troubles = troubles
        self._nodes = nodes
        self._upgrades = upgrades
        self.background: list[tuple[Step, ProcessTree]] = []
        self._cycle = cycle
        self._services = services
        self._started: dict[str, RunningService] = {}  # oldest first

    def perform(self, steps: list[Step]) -> None:
        for step in steps:
            action: Callable[[Step], None] = getattr(self, f"_{step['verb']}")
            if "steps" in step:
                action(step)
                continue
            self.perform(self.troubles.starts_before(step))
            with self._through_faults(step):
                action(step)
            if step["verb"] in ("run", "upgrade"):
                self._adopt_services(step)

    @contextlib.contextmanager
    def _through_faults(self, step: Step) -> Iterator[None]:
        """Let the loop go on if a fault takes away the service that the step waits for."""
        self.troubles.begin_step()
        with contextlib.suppress(StepCutShort):
            yield
        with contextlib.suppress(StepCutShort):
            self.troubles.end_step(step)
        self.troubles.clear_away()

    def _adopt_services(self, step: Step) -> None:
        for name, service in self._services.items():
            if service.has_started_unasked:
                self._started.setdefault(name, service)
                service.adopt({**step, "verb": "start", "service": name})

    def still_running(self) -> list[Step]:
        """Return the steps that would start again what runs now."""
        services = [s.started_by for s in self._started.values() if s.started_by and s.running]
        return [*services, *(step for step, tree in self.background if tree.alive)]

    def stop_services(self, defaults: dict[str, Step]) -> None:
        self.troubles.heal()
        for name, service in reversed(self._started.items()):
            if service.started_by:
                with self._through_faults(defaults[name]):
                    self._stop(defaults[name])

    def abandon_services(self) -> None:
        for service in self._started.values():
            service.abandon()

    def _enter(self, verb: str, step: Step) -> RunningService:
        name, restart = step["service"] or "", step["verb"] == "restart"
        description = f"restart {name}: {verb}" if restart else f"{verb} {name}"
        self._cycle.enter(CurrentStep(verb, name, "restart" if restart else None), description)
        return self._services[name]

    def _waiting(self, verb: str, service: str | None = None) -> CurrentStep:
        before = self._cycle.evidence.place
        return CurrentStep(
            verb, service, "signal" if "signal" in (before.step, before.part_of) else None
        )

    def _start(self, step: Step) -> None:
        service = self._enter("start", step)
        self._started.setdefault(service.name, service)
        service.start(step)

    def _stop(self, step: Step) -> None:
        self._enter_stop(step).stop(step)

    def _enter_stop(self, step: Step) -> RunningService:
        service = self._enter("stop", step)
        self.troubles.resume(service.name)
        return service

    def _restart(self, step: Step) -> None:
        with self._through_faults(step):
            self._enter_stop(step).begin_restart(step)
        self._start(step)

    def _kill(self, step: Step) -> None:
        service = self._enter("kill", step)
        self.troubles.resume(service.name, besides=service.main)
        service.stop(step, kill=True)

    def _signal(self, step: Step) -> None:
        self._enter("signal", step).signal(step)

    def _fault(self, step: Step) -> None:
        self._cycle.enter(CurrentStep("fault"), f"fault at {rule_words(step['rule'])}")
        self.troubles.injector.add(step["rule"])

    def _pause(self, step: Step) -> None:
        self.troubles.pause(self._enter("pause", step))

    def _resume(self, step: Step) -> None:
        self.troubles.resume(self._enter("resume", step).name)

    def _partition(self, step: Step) -> None:
        sides = " from ".join(" and ".join(side) for side in step["sides"])
        self._cycle.enter(CurrentStep("partition"), f"partition {sides}")
        self._cycle.disturbances += 1
        self.troubles.network.partition(step["sides"])

    def _heal(self, _: Step) -> None:
        self._cycle.enter(CurrentStep("heal"), "heal all")
        self.troubles.heal()

    def _run(self, step: Step) -> None:
        cycle, sandbox = self._cycle, self._nodes.named(step.get("node"))
        cycle.enter(CurrentStep("run"), f"run {step['command']}")
        if sandbox.unwatched and not step["background"]:
            unwatched.run(cycle, sandbox, step)
            return
        job = cycle.launch(sandbox, step["command"], step, stays=step["background"])
        deadline = cycle.deadline(step)
        self.troubles.command = job.tree
        if step["background"]:
            self.background.append((step, job.tree))
            cycle.watchers.append(self._watcher(job))
            cycle.settle(job.tree, _BACKGROUND_CPU_SECONDS, deadline)
            job.tree.is_load = True
        elif cycle.finish(job, deadline) and job.tree.root:
            cycle.profile.shell_would_fail |= job.tree.returncode not in (0, *job.status)
            self._judge_command(job, job.tree.root)
        elif self.troubles.has_lost_service:
            cycle.tracer.kill(job.tree)
        else:
            self._blame_no_pause(job, step)
            cycle.profile.shell_would_fail = True
            # A shell that waits for its child is not what hangs. One that polls with `sleep` is.
            since = time.monotonic() - min(_POLL_SECONDS, step["timeout"] / 2)
            members = (p for p in job.tree.alive.values() if p.name != "sh" and p.born < since)
            process = next(members, job.tree.root)
            detail = f"It had not ended after {step['timeout']:g} s."
            cycle.report_stuck("hang", job, process, detail, is_client=True)

    def _judge_command(self, job: Job, process: Process) -> None:
        """Judge a command's end. If it fails during a long hold, see what the service does next."""
        is_outwaited = self._cycle.tracer.traps.outwaits_commands
        try:
            self._cycle.judge_end(job, process)
        except CycleAborted:
            if not is_outwaited:
                raise
            self._cycle.is_cut = True

    def _blame_no_pause(self, job: Job, step: Step) -> None:
        """Drop the cycle if a command that has timed out was only waiting for a paused service."""
        if paused := self.troubles.paused:
            for name in paused:
                self.troubles.resume(name)
            if self._cycle.finish(job, self._cycle.deadline(step)):
                raise TimedOut(
                    f"`{job.command}` waited for {' and '.join(paused)}, which was paused, and "
                    "needs a time limit of its own or `background: true`"
                )

    def _upgrade(self, step: Step) -> None:
        self._cycle.enter(CurrentStep("upgrade"), f"upgrade to {step['name']}")
        upgrades, injector = self._upgrades[self._node(step)], self.troubles.injector
        injector.may_choose = False  # a half-installed package would spoil every later step
        upgrades.perform(self._cycle, step, self._services.values())
        injector.may_choose = True

    def _node(self, step: Step) -> str:
        return self._nodes.named(step.get("node")).node

    def _watcher(self, job: Job) -> Callable[[], None]:
        cycle, judged, disturbances = self._cycle, False, self._cycle.disturbances

        def watch() -> None:
            nonlocal judged
            if not judged and job.tree.root and job.tree.returncode is not None:
                judged = True
                is_disturbed = cycle.disturbances != disturbances
                ending = cycle.judge_end(job, job.tree.root, Role.LOAD, is_disturbed=is_disturbed)
                if ending is not Ending.LOST_ITS_SERVICE:
                    what = f"the load `{job.command}` ended by itself"
                    cycle.profile.add_omission(what, of_later_steps=True)

        return watch

    def _until(self, step: Step) -> None:
        cycle, name = self._cycle, step.get("service")
        what = f"{name} logs {step['log']}" if name else step["command"]
        cycle.enter(self._waiting("until", name), f"until {what}")
        deadline = cycle.deadline(step)
        if name:
            reached = self._services[name].await_line(step["log"], deadline)
        else:
            sandbox = self._nodes.named(step.get("node"))
            reached = cycle.probe(sandbox, step["command"], step, None, deadline)
        if not reached and not self.troubles.is_step_excused:
            raise TimedOut(f"`until {what}` timed out after {step['timeout']:g} s")

    def _wait(self, step: Step) -> None:
        seconds = self._cycle.random.uniform(*step["seconds"])
        self._cycle.enter(self._waiting("wait"), f"wait {seconds:.6g}")
        self._cycle.sleep(seconds)

    def _repeat(self, step: Step) -> None:
        for _ in range(step["times"]):
            self.perform(step["steps"])

    def _shuffle(self, step: Step) -> None:
        self.perform(self._cycle.random.sample(step["steps"], len(step["steps"])))
