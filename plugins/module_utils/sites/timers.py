"""Tells a race from a time-out that the lab's own pauses have used up.

A race fails because of the sequence of the threads' steps, and a time-out because of the clock. So
the lab repeats the pause with the sequence kept: while one thread is held, each other one stops at
its next site, and then they go on one by one, as they came. A failure that comes then, and not when
that pause is short, is the lab's doing. So is that of a client which gives up on any service that
is that slow.
"""

from __future__ import annotations

import enum
import functools
import math
import signal
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..model.findings import Finding, named
from ..tracer.processes import Process
from .address_space import AddressSpace
from .breakpoints import UNTIL_RELEASED, Breakpoints, Hit, Script
from .module import Module
from .observation import KnownCode, Observation
from .rest import LOOK_SECONDS, Rest
from .trace import Birth, Event, Recorder

SHORTEST_TIMEOUT = 0.02  # a program with a shorter one also fails on any busy machine
_SHORTEST_WATCHDOG = 0.1  # shorter holds are not worth the cycles that a look for one takes
_BAD_MEMORY = ("SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE")
_PLACES = (0.9, 0.6, 0.3)  # in the time of a step, at which the pause is tried
_PROOFS = 2
# A time-out that ends its cycle also ends the pause, so a pause of just that length may not do.
_MARGIN = 1.25
_SAME_PAUSE = 2  # a failure that has proved a race is checked again under pauses that much longer


def may_be_timeout(finding: Finding) -> bool:
    return finding["kind"] != "hang" and finding.get("signal") not in _BAD_MEMORY


def _in_step_of(finding: Finding, other: Finding) -> Finding:
    """Return the other finding as it would be in the step of the first."""
    return named({**other, "step": finding.get("step"), "part_of": finding.get("part_of")})


class _Phase(enum.Enum):
    """How far a pause of the whole subject has come."""

    AHEAD = enum.auto()  # no thread has come to the site yet
    SETTLING = enum.auto()  # the other threads run on, to that site or to a wait
    PAUSED = enum.auto()  # each thread stops at its next site
    RESUMING = enum.auto()  # each goes on once the one before it has come to rest
    OVER = enum.auto()


class _Pause(Script):
    """Pauses the whole subject when a thread comes to the site of an event, in that step."""

    def __init__(
        self, breakpoints: Breakpoints, code: KnownCode, event: Event, settles: bool, seconds: float
    ) -> None:
        """Set up a pause. With `settles` the others first run on, to that site or to a wait."""
        self._settles = settles
        self._breakpoints = breakpoints
        self._code = code
        self._event = event
        self._seconds = seconds
        self._phase = _Phase.AHEAD
        self._step = 0
        self._held: list[Hit] = []  # in the sequence in which they came
        self._resumed: list[tuple[Process, int]] = []  # the latest thread, if any
        self._end = math.inf
        self._rest = Rest(breakpoints)

    def mapped(self, space: AddressSpace, module: Module) -> None:
        is_due = self._phase is _Phase.AHEAD and self._step == self._event.step
        if is_due and module is self._event.point[0]:
            space.arm(module, [self._event.point[1]])
        elif self._phase is _Phase.PAUSED and not module.is_runtime:
            space.arm(module, self._code.offsets_in(module))

    def begin_step(self, verb: str | None) -> None:  # noqa: ARG002
        self._step += 1
        self.arm_in(*self._breakpoints.spaces.values())

    def arrived(self, hit: Hit) -> None:
        if self._phase is _Phase.OVER:
            return
        hit.seconds = UNTIL_RELEASED
        self._held.append(hit)
        if self._phase in (_Phase.PAUSED, _Phase.RESUMING):
            hit.keeps = True
            return
        hit.keeps = self._settles
        if not self._settles:
            self._pause()
        elif self._phase is _Phase.AHEAD:
            self._phase, self._rest = _Phase.SETTLING, Rest(self._breakpoints)

    def look(self) -> float | None:
        if self._phase is _Phase.SETTLING and self._rest.has_come():
            self._pause()
        if self._phase is _Phase.PAUSED:
            if (left := self._end - time.monotonic()) > 0:
                return left
            for space in self._breakpoints.spaces.values():
                space.disarm_all()
            self._phase = _Phase.RESUMING
        if self._phase is _Phase.RESUMING and self._rest.has_come(self._resumed):
            self._resume_next()
        return None if self._phase in (_Phase.AHEAD, _Phase.OVER) else LOOK_SECONDS

    def _pause(self) -> None:
        self._phase = _Phase.PAUSED
        self.arm_in(*self._breakpoints.spaces.values())
        self._end = time.monotonic() + self._seconds

    def _resume_next(self) -> None:
        """Let one thread go on. Together, those that a sleep had kept apart would race."""
        hit = self._held.pop(0)
        self._resumed, self._rest = [(hit.space.process, hit.tid)], Rest(self._breakpoints)
        self._breakpoints.tracer.end_hold(hit.tid)
        if not self._held:
            self._phase = _Phase.OVER


class _SlowServices(Script):
    """Stops all that is running as a step begins, so that only the step's own command goes on."""

    wants_runtime = False

    def __init__(self, breakpoints: Breakpoints, step: int, seconds: float) -> None:
        self._breakpoints = breakpoints
        self._steps_left = step
        self._seconds = seconds
        self._stopped: list[Process] = []

    def begin_step(self, verb: str | None) -> None:  # noqa: ARG002
        self._steps_left -= 1
        self._resume()
        if not self._steps_left:
            self._stopped = list(self._breakpoints.spaces)
            for process in self._stopped:
                process.send(signal.SIGSTOP)
            self._breakpoints.after(self._seconds, self._resume)

    def _resume(self) -> None:
        while self._stopped:
            self._stopped.pop().send(signal.SIGCONT)


class _Probe(NamedTuple):
    """One way to pause a cycle, with a pause that would not use up a time-out and one that may."""

    script: Callable[[float], Script]
    short: float
    long: float
    step: str | None = None  # the verb of the step in which the pause begins


class TimerCheck:
    """Runs the cycles that tell whether a failure is only a time-out."""

    def __init__(
        self,
        breakpoints: Breakpoints,
        code: KnownCode,
        rehearse: Callable[[list[Script]], list[Finding]],
    ) -> None:
        self._breakpoints = breakpoints
        self._code = code
        self._rehearse = rehearse
        self._proven: dict[str, float] = {}  # by signature, a pause that has brought it
        self._cleared: dict[str, float] = {}  # and the longest that has not

    def is_timeout(self, finding: Finding, recorder: Recorder, pace: float, delay: float) -> bool:
        """Return whether any pause would bring a failure. The lab had added `delay` to a cycle."""
        signature = finding["signature"]
        if _MARGIN * delay >= self._proven.get(signature, math.inf):
            return True
        if delay <= _SAME_PAUSE * self._cleared.get(signature, -math.inf):
            return False

        def fails(script: Script, step: str | None) -> bool:
            others = self._rehearse([script])
            if step and step == finding.get("step"):  # the pause may have outlasted that step
                others = [_in_step_of(finding, other) for other in others]
            return any(other["signature"] == signature for other in others)

        proofs = 0
        for script, short, long, step in self._probes(finding, recorder, pace, delay):
            while not fails(script(short), step) and fails(script(long), step):
                proofs += 1
                if proofs == _PROOFS:
                    self._proven[signature] = min(delay, long)
                    return True
        self._cleared[signature] = delay
        return False

    def _probes(
        self, finding: Finding, recorder: Recorder, pace: float, delay: float
    ) -> Iterator[_Probe]:
        """Yield a slow service, new threads, the held thread, and places in the last steps."""
        trace, whole = recorder.trace(), pace + _MARGIN * delay
        steps: dict[int, list[Event]] = {}
        for event in trace:
            steps.setdefault(event.step, []).append(event)
        commands = [number for number, verb in enumerate(recorder.steps) if verb == "run"]
        if finding.get("step") == "run" and any(
            number < commands[-1] for number in steps if number
        ):
            script = functools.partial(_SlowServices, self._breakpoints, commands[-1])
            yield _Probe(script, pace, whole)

        def pause_at(event: Event, seconds: float, *, settles: bool = False) -> _Probe:
            script = functools.partial(_Pause, self._breakpoints, self._code, event, settles)
            verb = recorder.steps[event.step] if event.step < len(recorder.steps) else None
            return _Probe(script, 0, seconds, verb)

        own = [event for event in trace if not event.point[0].is_runtime]
        first_events = {event.thread: event for event in reversed(own)}
        of_helpers = {e.point: e for e in first_events.values() if e.thread is not own[0].thread}
        for event in list(of_helpers.values())[: len(_PLACES)]:
            yield pause_at(event, whole, settles=True)
        waited, longest = recorder.longest_stay()
        if longest and waited >= SHORTEST_TIMEOUT:
            yield pause_at(longest, whole)
            yield pause_at(longest, whole, settles=True)
        if longest and waited >= _SHORTEST_WATCHDOG:
            for event in self._resting_places(recorder, finding.get("step")):
                yield pause_at(event, whole, settles=True)
        for events in list(steps.values())[-2:]:
            firsts = {event.point: event for event in reversed(events)}.values()
            began, span = events[0].arrived, events[-1].arrived - events[0].arrived
            if span >= SHORTEST_TIMEOUT and len(firsts) > len(_PLACES):
                for share in _PLACES:
                    near = min(firsts, key=lambda e: abs(e.arrived - began - share * span))
                    yield pause_at(near, span + pace)

    def observe(self) -> Recorder:
        """Return the trace of a further cycle, in which the subject's own code is observed."""
        recorder = Recorder()
        observation = Observation(
            self._breakpoints, recorder, self._code, lambda module: not module.is_runtime
        )
        self._rehearse([recorder, observation])
        return recorder

    def _resting_places(self, failed: Recorder, verb: str | None) -> list[Event]:
        """Observe a cycle, and return where the held threads are just before they wait or end.

        A thread that resumes anywhere else may feed a watchdog before that has had its look. A
        timer that the failing step starts, as for a join, runs only while a thread stands in it.
        """
        observed = self.observe()
        trace = [event for event in observed.trace() if event.step < len(failed.steps)]
        places: list[Event] = []
        for birth in _held_threads(failed):
            own = [event for event in trace if event.thread.birth == birth]
            in_failing_step = [event for event in own if observed.steps[event.step] == verb]
            places += [*_before_longest_waits(own), *in_failing_step[-1:]]
        return list({(event.point, event.step): event for event in places}.values())


def _held_threads(recorder: Recorder) -> list[Birth]:
    """Return a few threads that have stood long enough for a watchdog, which may be one of them."""
    stays = recorder.stays()
    held = [event for event in _longest_at_each_site(stays) if stays[event] >= _SHORTEST_WATCHDOG]
    return list(dict.fromkeys(event.thread.birth for event in held))[: len(_PLACES)]


def _before_longest_waits(events: list[Event]) -> list[Event]:
    gaps = {event: event.following.arrived - event.arrived for event in events if event.following}
    return _longest_at_each_site(gaps)[:_PROOFS]


def _longest_at_each_site(seconds: dict[Event, float]) -> list[Event]:
    """Return the event with the most seconds at each site, longest first."""
    by_site = {event.point: event for event in sorted(seconds, key=seconds.__getitem__)}
    return sorted(by_site.values(), key=seconds.__getitem__, reverse=True)
