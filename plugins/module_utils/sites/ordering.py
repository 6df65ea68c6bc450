"""Puts orders into effect for one cycle.

A hold ends when another thread has passed the order's second site and has come to rest, or when
the order's time is up. A thread in a loop is held again, so it spends most of its time at the site.
"""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ..model.sites import Order, Site
from ..tracer import procfs
from ..tracer.processes import Process
from . import mapping
from .address_space import AddressSpace
from .breakpoints import UNTIL_RELEASED, Breakpoints, Hit, Script
from .holding import SIGNAL_SECONDS
from .module import Module, Point
from .rest import LOOK_SECONDS, Rest
from .timed_waits import TimedWaits
from .trace import Recorder

# Once this many holds of a step were in vain, or for this long, further ones last only while other
# threads are at work. That costs little, and the visit that matters is often the last.
_MOST_IN_VAIN, _SECONDS_IN_VAIN = 8, 0.1
_MOST_PATIENT_HOLDS, _MOST_HOLDS = 32, 128
_SIGNAL_LOOK_SECONDS = 0.0005
# The tracer takes two threads' stops one by one, so within this time it cannot tell the first.
ABREAST_SECONDS = 0.002

Finder = Callable[[Site, Module, bool], Iterable[int]]


class Manner(NamedTuple):
    """How one cycle's holds differ from those that their orders ask for."""

    # If it is set, the first order's holds also last through the timed waits of other threads.
    # It tells whether a thread races with the held one, and so is worth a long wait.
    outwaits: Callable[[Process, int], bool] | None = None
    outlasts_commands: bool = False  # the cycle goes on if one fails during such a hold
    spared: frozenset[str | None] = frozenset()  # no hold begins in the steps with these verbs
    delays_signals: bool = False  # a step's signal waits a moment for the first order's hold


@dataclass(eq=False)
class OrderState:
    """What has become of one order in this cycle."""

    order: Order
    held_at: Point | None = None
    passed_at: Point | None = None
    is_met: bool = False  # a hold has lasted until its event
    waited: float = 0  # the longest that a hold has waited for that
    is_abreast: bool = False  # another thread passed the second site just as a hold began
    longest_outwait: float = 0  # by which a step's holds have outlasted their deadlines
    passer: Hit | None = None  # the latest
    pass_time: float = 0
    primed: set[int] = field(default_factory=set)  # the threads that have passed `after`
    # The numbers of the steps that have met a hold. In a step with a signal, that has to meet it.
    held_in: set[int] = field(default_factory=set)
    # In this step:
    holds: int = 0
    passes: int = 0
    in_vain: int = 0
    outwaited: float = 0
    overtime: float = 0  # for which its holds have gone on once it had no more patience

    @property
    def has_both_sides(self) -> bool:
        """Return whether another thread passed the second site during a hold or as it began."""
        return self.is_met or self.is_abreast

    @property
    def is_spent(self) -> bool:
        return self.holds >= _MOST_HOLDS or self.overtime >= _SECONDS_IN_VAIN

    @property
    def patience(self) -> float:
        """Return how long its next hold waits for threads that sleep."""
        has_waited = self.in_vain * self.order.seconds >= _SECONDS_IN_VAIN
        if has_waited or self.in_vain >= _MOST_IN_VAIN or self.holds > _MOST_PATIENT_HOLDS:
            return 0
        return self.order.seconds


@dataclass(eq=False)
class _Hold:
    state: OrderState
    hit: Hit
    began: float
    deadline: float
    is_late: bool  # the second site has been passed before, and may not be passed again
    passer: Hit | None = None
    rest: Rest | None = None
    is_extended: bool = False
    timed_waits: TimedWaits | None = None


class Ordering(Script):
    """Holds threads as some orders say."""

    def __init__(
        self,
        breakpoints: Breakpoints,
        recorder: Recorder,
        orders: Iterable[Order],
        find: Finder | None = None,
    ) -> None:
        """Set up the orders. `find` gives a site's offsets, and is told whether it is a `hold`."""
        self.states = [OrderState(order) for order in orders]
        self.manner = Manner()
        self.on_hold: Callable[[], None] | None = None
        self._breakpoints = breakpoints
        self._recorder = recorder
        locate = find or (lambda site, module, _: mapping.counterpart(site, module).exact)
        self._find = functools.cache(lambda *where: set(locate(*where)))
        self._holds: list[_Hold] = []
        self._is_signal_due = False
        self._exits: dict[Hit, Rest] = {}
        self._owing: set[Process] = set()  # whose exits have to wait for threads that were held

    @property
    def _step(self) -> int:
        return len(self._recorder.steps) - 1

    def verbs_held_in(self, state: OrderState) -> list[str | None]:
        """Return the verbs of the steps that have met one of the order's holds, earliest first."""
        return [self._recorder.steps[number] for number in sorted(state.held_in)]

    def needs(self, module: Module) -> set[int]:
        return self._offsets_in(module, self.states)

    def mapped(self, space: AddressSpace, module: Module) -> None:
        space.arm(module, self._offsets_in(module, self.states))

    def started(self, space: AddressSpace, tid: int) -> None:
        if tid == space.process.pid:
            self._arm(self.states)

    def begin_step(self, verb: str | None) -> None:  # noqa: ARG002
        for state in self.states:
            state.holds = state.passes = state.in_vain = 0
            state.overtime = state.outwaited = 0
        for hold in self._holds:
            self._take_into_step(hold)
        self._arm(self.states)

    def before_signal(self, space: AddressSpace) -> float:  # noqa: ARG002
        self._is_signal_due = True
        awaits_signal = any(state.order.signal for state in self.states)
        if awaits_signal or self.manner.outwaits:
            for hold in self._holds:
                hold.deadline = max(hold.deadline, time.monotonic() + hold.state.order.seconds)
        if self.manner.delays_signals and self._recorder.steps[-1] not in self.manner.spared:
            self.is_ready_for_signal = any(self._holds_of(self.states[0]))
            return SIGNAL_SECONDS
        if not awaits_signal:
            return 0
        self.is_ready_for_signal = any(hold.state.order.signal for hold in self._holds)
        return min(SIGNAL_SECONDS, max(state.order.seconds for state in self.states))

    def at_signal(self) -> None:
        if not self._is_signal_due:
            return
        self._is_signal_due = False
        for state in self.states:
            if not any(self._holds_of(state)):
                state.held_in.discard(self._step)

    def outwaits_commands(self) -> bool:
        is_outwaiting = any(hold.timed_waits for hold in self._holds)
        return self.manner.outlasts_commands and (is_outwaiting or self.states[0].outwaited > 0)

    def arrived(self, hit: Hit) -> None:
        for state in self.states:
            order = state.order
            if order.after and self._is_at(hit, order.after):
                state.primed.add(hit.tid)
                self._arm([state])
            if self._is_at(hit, order.until):
                state.passes += 1
                is_awaited = any(not hold.passer for hold in self._holds_of(state))
                hit.keeps |= state.passes < _MOST_IN_VAIN and (is_awaited or not state.held_at)
            if self._is_at(hit, order.hold, is_hold=True):
                self._consider(state, hit)
        process = hit.space.process
        if hit.point in self._recorder.exits and process in self._owing and not hit.seconds:
            hit.seconds, self._exits[hit] = UNTIL_RELEASED, Rest(self._breakpoints)

    def stood(self, hit: Hit) -> None:
        for state in self.states:
            if self._is_at(hit, state.order.hold, is_hold=True):
                state.held_at = hit.point
                state.held_in.add(self._step)

    def left(self, hit: Hit) -> None:
        self._exits.pop(hit, None)
        for hold in [hold for hold in self._holds if hold.hit is hit]:
            self._drop(hold)
        for state in self.states:
            if self._is_at(hit, state.order.until):
                state.passer, state.passed_at, state.pass_time = hit, hit.point, time.monotonic()
                for hold in (hold for hold in self._holds_of(state) if not hold.passer):
                    self._meet(hold, hit)

    def look(self) -> float | None:
        now = time.monotonic()
        for hold in list(self._holds):
            if hold in self._holds and self._is_over(hold, now) and self._has_outwaited(hold):
                self._release(hold)
        for hit, rest in list(self._exits.items()):
            if rest.has_come():
                del self._exits[hit]
                self._breakpoints.tracer.end_hold(hit.tid)
        waits = [self._next_look(hold, now) for hold in self._holds]
        return LOOK_SECONDS if self._exits else min(waits, default=None)

    def _consider(self, state: OrderState, hit: Hit) -> None:
        """Hold a thread that has come to the order's first site, if it is the one to hold."""
        order, holds, process = state.order, list(self._holds_of(state)), hit.space.process
        if self._recorder.steps[-1] in self.manner.spared:
            return
        if order.after and hit.tid not in state.primed:
            hit.keeps |= bool(state.primed) and not holds and not state.is_spent
            return
        if state.is_spent or (holds and (not order.together or holds[0].passer)):
            return
        passer = state.passer if state.passer and state.passer.tid != hit.tid else None
        now, state.held_at = time.monotonic(), hit.point
        state.is_abreast |= bool(passer) and now - state.pass_time < ABREAST_SECONDS
        state.holds += not holds or now >= holds[0].deadline  # those that begin together are one
        deadline = holds[0].deadline if holds else now + state.patience
        self._holds.append(_Hold(state, hit, now, deadline, is_late=bool(passer)))
        self._take_into_step(self._holds[-1])
        hit.seconds = UNTIL_RELEASED
        hit.keeps |= order.together
        state.passes = 0
        self._arm([state])
        self.is_ready_for_signal |= order.signal or (
            self.manner.delays_signals and state is self.states[0]
        )
        if len(process.threads) > 1:
            self._owing.add(process)
        if hit.tid != process.pid:
            process.parked.add(hit.tid)
        if self.on_hold and state.holds == 1:
            self.on_hold()

    def _take_into_step(self, hold: _Hold) -> None:
        """Count a hold for this step. Each step starts its own timers, to be outwaited afresh."""
        hold.state.held_in.add(self._step)
        is_first = hold.state is self.states[0]
        if self.manner.outwaits and is_first and hold.state.outwaited < _SECONDS_IN_VAIN:
            hold.timed_waits = TimedWaits(self._breakpoints, self.manner.outwaits)

    def _meet(self, hold: _Hold, passer: Hit) -> None:
        state, process = hold.state, hold.hit.space.process
        hold.passer, hold.rest = passer, Rest(self._breakpoints)
        state.is_met, state.waited = True, max(state.waited, time.monotonic() - hold.began)
        process.parked.discard(hold.hit.tid)
        if process.parent is passer.space.process:  # its end may be the signal for its parent
            self._owing.add(passer.space.process)

    def _is_over(self, hold: _Hold, now: float) -> bool:
        hit, state = hold.hit, hold.state
        if not self._breakpoints.tracer.is_held(hit.tid):  # it has been killed
            return True
        if hold.passer and hold.rest:
            return hold.rest.has_come([(hold.passer.space.process, hold.passer.tid)])
        if state.order.signal and procfs.has_signal_to_handle(hit.tid):
            self._meet(hold, hit)
            return True
        if any(exiting.space is hit.space for exiting in self._exits):
            return True
        if now < hold.deadline and not self._is_futile(hold):
            return False
        # On a busy machine the other thread may only be waiting for a CPU.
        hold.rest = hold.rest or Rest(self._breakpoints)
        return hold.rest.has_come()

    def _has_outwaited(self, hold: _Hold) -> bool:
        hit = hold.hit
        is_ending = any(exiting.space is hit.space for exiting in self._exits)
        if not hold.timed_waits or is_ending or not self._breakpoints.tracer.is_held(hit.tid):
            return True
        # Until the signal has come, the threads that it is to wake seem to have nothing left to do.
        return not self._is_signal_due and hold.timed_waits.are_over()

    def _is_futile(self, hold: _Hold) -> bool:
        """Return whether the event has come already, and is not going to come again."""
        if not (hold.is_late and (passer := hold.state.passer)):
            return False
        others = (other for other in self._holds if other.state is not hold.state)
        has_ended = passer.tid not in passer.space.process.threads
        return has_ended or any(not other.is_late for other in others)

    def _next_look(self, hold: _Hold, now: float) -> float:
        if hold.timed_waits:
            return _SIGNAL_LOOK_SECONDS
        if hold.rest:
            return LOOK_SECONDS
        left = max(0, hold.deadline - now)
        return min(left, _SIGNAL_LOOK_SECONDS) if hold.state.order.signal else left

    def _release(self, hold: _Hold) -> None:
        state = hold.state
        self._drop(hold)
        if hold.timed_waits:
            state.outwaited += max(0, time.monotonic() - hold.deadline)
            state.longest_outwait = max(state.longest_outwait, state.outwaited)
        elif not state.patience:
            state.overtime += max(0, time.monotonic() - hold.deadline)
        if not (hold.passer or any(self._holds_of(state))):
            state.is_met |= hold.is_late and time.monotonic() < hold.deadline
            state.in_vain += 1
            self._make_up_for(hold)
        if not state.is_spent:
            self._arm([state])
        if not any(other.hit is hold.hit for other in self._holds):
            self._breakpoints.tracer.end_hold(hold.hit.tid)

    def _make_up_for(self, ended: _Hold) -> None:
        """Give each other hold, once, the time by which this one may have put off its end."""
        now = time.monotonic()
        for hold in self._holds:
            if not hold.is_extended:
                hold.deadline += now - max(hold.began, ended.began)
                hold.is_extended = True

    def _drop(self, hold: _Hold) -> None:
        self._holds.remove(hold)
        hold.hit.space.process.parked.discard(hold.hit.tid)

    def _holds_of(self, state: OrderState) -> Iterator[_Hold]:
        return (hold for hold in self._holds if hold.state is state)

    def _is_at(self, hit: Hit, site: Site, *, is_hold: bool = False) -> bool:
        return hit.point[1] in self._find(site, hit.point[0], is_hold)

    def _offsets_in(self, module: Module, states: list[OrderState]) -> set[int]:
        offsets: set[int] = set()
        for order in (state.order for state in states):
            offsets |= self._find(order.hold, module, True)
            for site in filter(None, [order.until, order.after]):
                offsets |= self._find(site, module, False)
        return offsets

    def _arm(self, states: list[OrderState]) -> None:
        for space in self._breakpoints.spaces.values():
            for module in list(space.bases):
                space.arm(module, self._offsets_in(module, states))
