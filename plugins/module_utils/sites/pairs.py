"""Finds the events of a trace that race, and the order that puts either of two first."""

from __future__ import annotations

import bisect
import enum
import math
import statistics
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ..model.sites import Order, Site
from . import conflicts
from .accesses import EXIT, LOCK, UNLOCK, Access
from .conflicts import Conflict, Rank
from .module import Point
from .trace import Birth, Event, Thread

_MARGIN, SHORTEST_SECONDS = 1.5, 0.002  # a hold waits this many times the gap that was seen
SHORTENING = 4  # of a hold that has used up a time-out by itself
# A thread that comes to a site in every other cycle stays away 14 times in 1 of 16,000 searches.
_MOST_MISSES, _MOST_MISSES_AT_FAILURE = 3, 14
_TIMER_SECONDS = 2.0  # most timers that a daemon always has running come within this time


class OrderKey(NamedTuple):
    """What tells one order from another, whatever its length."""

    hold: Site
    until: Site
    after: Site | None


def key_of(order: Order) -> OrderKey:
    return OrderKey(order.hold, order.until, order.after)


class Concern(enum.IntEnum):
    """What a site has to do with the failure that a build is to have fixed."""

    NONE = enum.auto()
    CHANGED = enum.auto()  # it lies in code that no control has run
    FAILING = enum.auto()  # it lies in a function of a control's failure or orders


@dataclass
class Pair:
    """Two sites that race, as the order that reverses them."""

    order: Order
    points: tuple[Point, ...]  # at which a scheduler can choose between its two sides
    rank: Rank
    is_runtime: bool
    step: str | None  # in which `until` was passed
    threads: tuple[Hashable, Hashable]  # the held one and the other, each by its first site
    passer: Birth  # of the other
    span: tuple[float, float]  # of the hold, from the start of the trace
    concern: Concern = Concern.NONE  # a fix has to withstand the pairs that have any
    is_at_failure: bool = False  # it holds in a function of a control's failure or orders
    needs: tuple[Order, ...] = ()  # without which one of its sites has never run
    interruption: Order | None = None  # stops the other thread just past `until`, in its turn
    # The verbs of the steps in which both threads have been seen at their sites.
    meeting_steps: set[str | None] = field(default_factory=set)
    starters: set[Birth] = field(default_factory=set)  # of the other, after the hold would begin
    attempts: int = 0
    longest: float = math.inf  # for its hold, once a longer one has used up a time-out
    is_tried: bool = False
    is_timed: bool = False  # a cycle has run with only the pairs' sites watched

    @property
    def awaited(self) -> set[Birth]:
        """Return the threads whose waits may put off the second site."""
        return {self.passer, *self.starters}

    @property
    def is_owed(self) -> bool:
        return self.concern is not Concern.NONE and not self.is_tried

    @property
    def most_misses(self) -> int:
        """Return the cycles in which no thread comes to its site, after which it is given up."""
        return _MOST_MISSES_AT_FAILURE if self.is_at_failure else _MOST_MISSES

    @property
    def is_likely(self) -> bool:
        return not self.is_runtime and self.rank is not Rank.IMPLIED


class _Reversal(NamedTuple):
    order: Order
    hold: Event
    first: Event  # is to come first
    then: Event  # is to wait for that
    later: Event  # of the conflict as it was seen
    rank: Rank


class Races:
    """The conflicts of one trace."""

    def __init__(self, trace: list[Event]) -> None:
        self.trace = trace
        self._acquisitions: dict[tuple[Thread, Access], list[float]] = {}
        self._first_callers: dict[Point, Point | None] = {}
        self._visitors: dict[Point, dict[Thread, float]] = {}  # and when each first came
        self._visits: dict[tuple[Point, Thread], list[float]] = {}
        self._arrivals: dict[Point, list[float]] = {}
        self._steps = {(event.point, event.thread, event.step) for event in trace}
        for event in trace:
            bisect.insort(self._arrivals.setdefault(event.point, []), event.arrived)
            self._first_callers.setdefault(*event.context)
            self._visitors.setdefault(event.point, {}).setdefault(event.thread, event.arrived)
            self._visits.setdefault((event.point, event.thread), []).append(event.arrived)
            if event.verb == LOCK and event.accesses:
                times = self._acquisitions.setdefault((event.thread, event.accesses[0]), [])
                times.append(event.arrived)
        self.conflicts = list(conflicts.find(trace))

    def repeats(self, event: Event) -> bool:
        return len(self._visits[event.point, event.thread]) > 1

    def comes_in(self, event: Event, step: int) -> bool:
        """Return whether the event's thread has come to its site in the step of that number."""
        return (event.point, event.thread, step) in self._steps

    def period(self, event: Event) -> float:
        """Return the usual time between its thread's visits to its site, or 0 if it came once."""
        times = self._visits[event.point, event.thread]
        return statistics.median([b - a for a, b in zip(times, times[1:])] or [0])

    def involved(self) -> set[Point]:
        """Return the sites that a later cycle has to watch in order to see these conflicts."""
        direct = (conflict for conflict in self.conflicts if conflict.rank is not Rank.IMPLIED)
        events = {event for earlier, later, _ in direct for event in (earlier, later)}
        events |= {taken for event in events for taken in event.locks.values()}
        events |= {event.caller for event in events if event.caller}
        locks = {
            event.accesses[0][::2] for event in events if event.verb == LOCK and event.accesses
        }
        unlocks = (e for e in self.trace if e.verb == UNLOCK and e.accesses[0][::2] in locks)
        return {event.point for event in (*events, *unlocks)}

    def calls(self) -> Iterator[tuple[Point, Point]]:
        """Yield each site of a conflict, and then each call around it, with the call before it."""
        pending = [event for conflict in self.conflicts for event in conflict[:2]]
        pending += [taken for event in set(pending) for taken in event.locks.values()]
        seen: set[Event] = set()
        while pending:
            event = pending.pop()
            if event not in seen and event.caller:
                seen.add(event)
                pending.append(event.caller)
                yield event.point, event.caller.point

    def hold_for(self, first: Event, then: Event) -> Event | None:
        """Return where to hold so that `then` waits for `first`, or None if nothing can.

        A thread that is held with a lock would keep the other from coming, and so would a handler.
        """
        if then.in_handler and then.thread is first.thread:
            is_other = then.sender and then.sender.thread is not first.thread
            return then.sender if is_other else None
        for lock, taken in then.locks.items():
            times = self._acquisitions.get((first.thread, lock), [])
            is_needed = bisect.bisect(times, taken.arrived) < bisect.bisect(times, first.arrived)
            if first.thread is not then.thread and (lock in first.locks or is_needed):
                return taken
        return then

    def order(self, hold: Event, until: Event, seconds: float) -> Order:
        """Return the order that holds at one event's site until the other's."""
        until = self._awaited(hold, until)
        visitors = self._visitors.get(hold.point, {})
        is_on_the_way = visitors.get(until.thread, until.arrived + 1) <= until.arrived
        after = self._telling(hold)
        is_interrupted = until.in_handler and until.thread is hold.thread
        if is_interrupted:  # a step's signal waits that long for a thread to come to the site
            seconds = max(seconds, self.period(hold))
        return Order(
            _site(hold),
            _site(self._telling(until)),
            seconds=max(SHORTEST_SECONDS, _MARGIN * seconds),
            together=len(visitors) > 1 and not is_on_the_way,
            signal=is_interrupted,
            after=None if after is hold else _site(after),
        )

    def interruption(self, hold: Event, first: Event) -> Order | None:
        """Return the order that stops `first`'s thread at its next site until `hold` is passed."""
        if not first.following or first.thread is hold.thread:
            return None
        return self.order(first.following, hold, 0)._replace(together=False)

    def reversals(self) -> Iterator[_Reversal]:
        """Yield each way to reverse a conflict, once for each two sites with their callers."""
        seen: set[tuple[Hashable, ...]] = set()
        for conflict in self.conflicts:
            for first, then, seconds, rank in _ways_to_reverse(self, conflict):
                hold = self.hold_for(first, then)
                if hold and (visit := (*hold.context, *first.context, rank)) not in seen:
                    seen.add(visit)
                    order = self.order(hold, first, seconds + then.arrived - hold.arrived)
                    yield _Reversal(order, hold, first, then, conflict.later, rank)

    def kept_orders(self) -> dict[OrderKey, Order]:
        """Return the orders that would repeat the trace's sequence, the latest first."""
        exits = (event for event in self.trace if event.verb == EXIT)
        awaited = [(other, event) for event in exits for other in self._during(event)[-1:]]
        end = max((event.passed or event.arrived for event in self.trace), default=0)
        orders: dict[OrderKey, Order] = {}
        seen = set()
        # An implied conflict keeps its sequence once the others do.
        direct = [(a, b) for a, b, rank in self.conflicts if rank is not Rank.IMPLIED]
        for first, then in reversed(direct + awaited):
            hold = self.hold_for(first, then)
            if first.passed and hold and (visit := (hold.context, first.context)) not in seen:
                seen.add(visit)
                order = self.order(hold, first, (hold.passed or end) - hold.arrived)
                orders.setdefault(key_of(order), order)
        return orders

    def _awaited(self, hold: Event, until: Event) -> Event:
        """Return the event to wait for, which is the start of its critical section if that will do.

        It will not where only some passes through the section come to the event, as when the last
        of several workers signals.
        """
        taken = next((until.locks[lock] for lock in hold.locks if lock in until.locks), until)

        def comes_before(event: Event) -> bool:
            times = self._arrivals[event.point]
            return bisect.bisect(times, hold.arrived) < bisect.bisect_left(times, taken.arrived)

        return until if comes_before(taken) and not comes_before(until) else taken

    def _during(self, exiting: Event) -> list[Event]:
        """Return what else its process did once it had come to an exit."""
        others = (e for e in self.trace if e.thread.space is exiting.thread.space)
        return [e for e in others if e is not exiting and (e.passed or 0) > exiting.arrived]

    def _telling(self, event: Event) -> Event:
        """Return the event, or else the call that tells it from its site's earlier visits."""
        while event.caller and self._first_callers.get(event.point) not in (
            None,
            event.caller.point,
        ):
            event = event.caller
        return event


class PairTable:
    """The pairs that one container's observations have shown."""

    def __init__(self) -> None:
        self.pairs: dict[OrderKey, Pair] = {}
        self.by_hold: dict[Site, list[Pair]] = {}
        self.involved: set[Point] = set()
        self.callers: dict[Site, dict[Site, None]] = {}  # the calls that have led to each site
        self.kept: set[OrderKey] = set()  # the orders that clean cycles have kept to
        self.familiar: set[OrderKey] = set()  # which were tried with no fault, and are not owed

    def add(
        self,
        races: Races,
        steps: list[str | None],
        concern_of: Callable[[Point], Concern],
        needs: dict[Point, tuple[Order, ...]],
        *,
        is_clean: bool,
    ) -> None:
        """Take in a trace. A pair has the concern of any site that uses the same thing.

        `needs` has the sites that have only run under some orders.
        """
        self.involved |= races.involved()
        if is_clean:
            self.kept.update(races.kept_orders())
        for point, caller in dict.fromkeys(races.calls()):
            self.callers.setdefault(_site_at(point), {})[_site_at(caller)] = None
        by_concern = sorted(races.trace, key=lambda event: concern_of(event.point))
        of_words = {word: concern_of(e.point) for e in by_concern for word in conflicts.words(e)}
        for order, hold, first, then, later, rank in races.reversals():
            began = hold.arrived - races.trace[0].arrived
            new = Pair(
                order,
                (hold.point, then.point, (races.hold_for(then, first) or first).point),
                rank,
                is_runtime=hold.point[0].is_runtime or first.point[0].is_runtime,
                step=steps[first.step],
                threads=(hold.thread.events[0].point, first.thread.events[0].point),
                passer=first.thread.birth,
                span=(began, began + order.seconds),
                needs=needs.get(then.point) or needs.get(first.point, ()),
                interruption=races.interruption(hold, first),
            )
            pair = self.enter(new)
            if rank < pair.rank:
                pair.rank, pair.order, pair.span = rank, order, new.span
                pair.interruption = new.interruption
            if rank is Rank.IMPLIED:
                continue
            self.involved.update(new.points)
            forebears = first.thread.forebears
            pair.starters.update(birth for birth in forebears if forebears[birth] > hold.arrived)
            if races.comes_in(hold, first.step):
                pair.meeting_steps.add(steps[first.step])
            pair.is_at_failure = concern_of(hold.point) is Concern.FAILING
            concerns = [pair.concern, concern_of(hold.point)]
            if not pair.is_runtime:
                concerns += (of_words[word] for word in conflicts.words(later))
            if key_of(order) not in self.familiar:
                pair.concern = max(concerns)

    def enter(self, new: Pair) -> Pair:
        """Add a pair unless the table has one of that order, and return the table's."""
        pair = self.pairs.setdefault(key_of(new.order), new)
        if pair is new:
            self.by_hold.setdefault(pair.order.hold, []).append(pair)
        return pair

    def has_new(self) -> bool:
        """Return whether a likely pair has not been tried yet."""
        return any(pair.is_likely and not pair.is_tried for pair in self.pairs.values())

    def take_times(self, races: Races, cycle_seconds: float, longest_cycle: float) -> None:
        """Shorten the holds to the gaps in a trace of few sites, as observing stretches all gaps.

        A pair that this trace lacks may depend on a timer, so its hold may outlast that cycle.
        Any gap may also be longer in a cycle that takes longer than this one.
        """
        slack = max(0, longest_cycle - cycle_seconds)
        gaps: dict[tuple[Site, Site], float] = {}
        for order in (reversal.order for reversal in races.reversals()):
            sites = order.hold, order.until
            gaps[sites] = max(order.seconds, gaps.get(sites, 0))
        for pair in self.pairs.values():
            order = pair.order
            if not pair.is_timed:
                seconds = gaps.get((order.hold, order.until), cycle_seconds + _TIMER_SECONDS)
                pair.order = order._replace(seconds=min(seconds + _MARGIN * slack, order.seconds))
            pair.is_timed = True


def _ways_to_reverse(
    races: Races, conflict: Conflict
) -> Iterator[tuple[Event, Event, float, Rank]]:
    """Yield what is to come first, what is to wait for it, the gap to bridge, and the rank."""
    earlier, later, rank = conflict
    gap = max(0, later.arrived - earlier.arrived)
    yield later, earlier, gap, rank
    # A thread that keeps coming back can also meet the other one's window.
    if races.repeats(earlier):
        yield earlier, later, 0, rank
    # The other thread may have to come between this access and whatever relies on it.
    following = earlier.following
    if rank is Rank.UNGUARDED and following and following.arrived < later.arrived:
        yield later, following, later.arrived - following.arrived, Rank.GUARDED


def _site(event: Event) -> Site:
    return _site_at(event.point)


def _site_at(point: Point) -> Site:
    return point[0].site(point[1])
