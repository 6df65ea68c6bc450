"""Goes from a cycle that failed to the fewest orders that make it fail nearly always.

The methods are generators. Each yields a `Trial` for a cycle, and is sent that cycle's `Outcome`.
"""

from __future__ import annotations

import enum
from collections.abc import Generator
from typing import NamedTuple, TypeVar

from ..model.sites import Order
from .observation import OBSERVING_PATIENCE
from .ordering import OrderState
from .pairs import OrderKey, PairTable, Races, key_of

_SUSPECTS = 8  # orders that are tried one by one
_MOST_ORDERS = 4
_MOST_REPLAYED = 64
# Orders are steady if they fail in this many cycles with one miss at most. Slow cycles get fewer.
_STEADY_CYCLES, _FEWEST_CYCLES, _STEADY_SECONDS = 24, 4, 8.0
_MISSES = 3  # after which a rate is known well enough
_TRACES = 3  # tries for one of a cycle that fails
_FIRST_TRIES = 8  # orders that have brought a failure may do so only now and then at first
_ROUNDS = 3  # of improvements
_SPARE_SECONDS = 0.02  # for a machine that is busier than this one


class View(enum.Enum):
    """Which sites a trial watches. The more it watches, the more it changes the timing."""

    NONE = enum.auto()
    PAIRS = enum.auto()
    ALL = enum.auto()


class Trial(NamedTuple):
    """One cycle under some orders."""

    orders: list[Order]
    view: View


class Outcome(NamedTuple):
    """What became of a cycle."""

    matched: bool
    seconds: float
    states: list[OrderState]
    races: Races | None  # if it was traced


class Shrunk(NamedTuple):
    """Some orders, and the share of the cycles that failed under them."""

    orders: list[Order]
    rate: float
    is_steady: bool
    has_both_sides: bool = True  # otherwise they only work as pauses


_T = TypeVar("_T")
Trials = Generator[Trial, Outcome, _T]


class Shrinking:
    """The search that follows one match."""

    def __init__(self, table: PairTable, usual_rate: float) -> None:
        self._table = table
        self._passing: set[OrderKey] = set()  # the orders that clean cycles have kept to
        self._met: set[OrderKey] = set()  # whose second sites came in a cycle that failed
        self._abreast: set[OrderKey] = set()  # or came just as the hold began
        self._lengthened: set[OrderKey] = set()
        self._lengthened_in_vain: set[OrderKey] = set()
        self._waits: dict[OrderKey, float] = {}  # the longest, in cycles that failed
        # Matches in a row that the failure is unlikely to bring without help.
        self._streak = next((n for n in range(1, 8) if usual_rate**n < 0.05), 8)

    def run(self, failure: Outcome) -> Trials[Shrunk | None]:
        held = (state for state in failure.states if state.held_at)
        in_force = [s.order._replace(seconds=s.order.seconds + s.longest_outwait) for s in held]
        self._met.update(key_of(state.order) for state in failure.states if state.is_met)
        orders = yield from self._fewest(in_force)
        if not orders and failure.races:
            orders = yield from self._from_trace(failure.races)
        if not orders:
            return None
        best = yield from self._measure((yield from self._with_true_ends(orders)))
        for _ in range(_ROUNDS):
            if best.is_steady or not (better := (yield from self._improve(best))):
                break
            best = better
        best = yield from self._simplest(best)
        for index in range(len(best.orders)):
            best = yield from self._outermost(best, index)
        has_both_sides = any(key_of(order) in self._met | self._abreast for order in best.orders)
        orders = list(map(self._with_margin, best.orders))
        return best._replace(orders=orders, has_both_sides=has_both_sides)

    def _try(self, orders: list[Order], view: View = View.NONE) -> Trials[Outcome]:
        """Run a cycle. If a hold ends before a site that has come in failing ones, run another.

        A gap may vary widely, as with a timer. So the hold gets a whole cycle's time, and
        keeps it if that brings the failure.
        """
        outcome = yield from self._cycle(orders, view)
        unmet = {key_of(s.order) for s in outcome.states if s.held_at and not s.is_met}
        too_short = (unmet & self._met) - self._lengthened - self._lengthened_in_vain
        if outcome.matched or view is not View.NONE or not too_short:
            return outcome
        usual = dict(self._waits)
        self._waits.update(dict.fromkeys(too_short, outcome.seconds))
        outcome = yield from self._cycle(orders, view)
        if outcome.matched:
            self._lengthened |= too_short
        else:
            self._waits = usual
            self._lengthened_in_vain |= too_short
        return outcome

    def _cycle(self, orders: list[Order], view: View) -> Trials[Outcome]:
        patience = OBSERVING_PATIENCE if view is View.ALL else 1
        timed = map(self._with_margin, orders)
        outcome = yield Trial([o._replace(seconds=patience * o.seconds) for o in timed], view)
        if not any(state.held_at for state in outcome.states):
            return outcome._replace(matched=False)
        for state in outcome.states if outcome.matched and view is View.NONE else ():
            key = key_of(state.order)
            self._waits[key] = max(state.waited, self._waits.get(key, 0))
            if state.is_met:
                self._met.add(key)
            if state.is_abreast:
                self._abreast.add(key)
        return outcome

    def _traced_failure(self, orders: list[Order], *, wants_both: bool) -> Trials[Races | None]:
        """Return the trace of a cycle that fails. With `wants_both`, also learn from clean ones."""
        failing, has_passed = None, not wants_both
        for view in (View.PAIRS, View.ALL) * _TRACES:
            outcome = yield from self._try(orders, view)
            if outcome.races and not outcome.matched:
                self._passing.update(outcome.races.kept_orders())
                has_passed = True
            elif view is View.ALL or not failing:
                failing = outcome.races
            if failing and has_passed and view is View.ALL:
                break
        return failing

    def _with_true_ends(self, orders: list[Order]) -> Trials[list[Order]]:
        """Replace each order that has only worked as a pause, as its second site never came."""
        for order in [order for order in orders if key_of(order) not in self._met]:
            failing = yield from self._traced_failure(orders, wants_both=False)
            suspects = self._suspects(failing) if failing else []
            alike = sorted(suspects, key=lambda suspect: suspect.hold != order.hold)
            for suspect in alike[:_SUSPECTS]:
                changed = [suspect if other is order else other for other in orders]
                if (yield from self._works(changed)) and key_of(suspect) in self._met:
                    orders = changed
                    break
        return orders

    def _with_margin(self, order: Order) -> Order:
        waited = self._waits.get(key_of(order), 0)
        seconds = 2 * waited if waited and key_of(order) in self._met else order.seconds
        return order._replace(seconds=float(f"{seconds + _SPARE_SECONDS:.2g}"))

    def _works(self, orders: list[Order], tries: int = 2) -> Trials[bool]:
        streak = 0
        while orders and tries and streak < self._streak:
            matched = (yield from self._try(orders)).matched
            streak, tries = (streak + 1, tries) if matched else (0, tries - 1)
        return streak == self._streak

    def _fewest(self, orders: list[Order]) -> Trials[list[Order]]:
        """Return as few of the orders as still work, by delta debugging, or none."""
        if not (yield from self._works(orders, tries=_FIRST_TRIES)):
            return []
        size = len(orders) // 2
        while size and len(orders) > 1:
            for start in reversed(range(0, len(orders), size)):
                rest = [*orders[:start], *orders[start + size :]]
                if (yield from self._works(rest)):
                    orders = rest
            size = min(size, len(orders)) // 2
        return orders if len(orders) <= _MOST_ORDERS else []

    def _from_trace(self, races: Races) -> Trials[list[Order]]:
        suspects = self._suspects(races)
        for order in suspects[:_SUSPECTS]:
            if (yield from self._works([order], tries=1)):
                return [order]
        return (yield from self._fewest(suspects[:_MOST_REPLAYED]))

    def _suspects(self, races: Races) -> list[Order]:
        """Return the orders that a failing trace has kept to, the most unusual and latest first."""
        kept = races.kept_orders()

        def is_usual(key: OrderKey) -> tuple[bool, bool]:
            return key in self._passing, key in self._table.kept

        return [kept[key] for key in sorted(kept, key=is_usual)]

    def _measure(self, orders: list[Order]) -> Trials[Shrunk]:
        cycles, misses, seconds = 0, 0, 0.0
        while misses < _MISSES and cycles < _STEADY_CYCLES:
            self._lengthened_in_vain.clear()  # that may have been with other orders, or by chance
            outcome = yield from self._try(orders)
            cycles, misses, seconds = (
                cycles + 1,
                misses + (not outcome.matched),
                seconds + outcome.seconds,
            )
            if (
                not misses
                and cycles >= max(_FEWEST_CYCLES, self._streak)
                and seconds > _STEADY_SECONDS
            ):
                break
        return Shrunk(orders, 1 - misses / cycles, is_steady=misses <= 1)

    def _improve(self, best: Shrunk) -> Trials[Shrunk | None]:
        """Return steadier orders, from what tells their failing cycles from their clean ones."""
        failing = yield from self._traced_failure(best.orders, wants_both=True)
        known = set(map(key_of, best.orders))
        suspects = [o for o in self._suspects(failing) if key_of(o) not in known] if failing else []
        changes = [[order._replace(together=not order.together) for order in best.orders]]
        for order in suspects[:_SUSPECTS]:
            changes += [[order], [*best.orders, order]]
        better = best
        for orders in (orders for orders in changes if len(orders) <= _MOST_ORDERS):
            if (yield from self._works(orders, tries=1)):
                measured = yield from self._measure(orders)
                if measured.is_steady:
                    return measured
                better = max(better, measured, key=lambda shrunk: shrunk.rate)
        return None if better is best else better

    def _simplest(self, best: Shrunk) -> Trials[Shrunk]:
        """Return the orders without any that steady ones can do without."""
        for order in best.orders:
            rest = [other for other in best.orders if other is not order]
            if (yield from self._works(rest)):
                measured = yield from self._measure(rest)
                if measured.is_steady or measured.rate >= best.rate:
                    best = measured
        return best

    def _outermost(self, best: Shrunk, index: int) -> Trials[Shrunk]:
        """Move a hold out of a function with several callers, to the call that matters.

        Where a hold before the call does as well, the window lies in the caller, and a line in a
        queue's or a lock's own code would tell the user nothing.
        """
        order = best.orders[index]
        callers = list(self._table.callers.get(order.hold, ()))
        if len(callers) < 2:
            return best
        if order.after:  # which lies on the way to the call that matters, and so is likely near it
            near = order.after.offset or 0
            callers.sort(key=lambda caller: abs((caller.offset or 0) - near))
        for caller in callers[:_SUSPECTS]:
            moved = order._replace(hold=caller, after=None)
            orders = [moved if other is order else other for other in best.orders]
            if not (yield from self._works(orders, tries=1)):
                continue
            measured = yield from self._measure(orders)
            is_as_good = measured.is_steady or (not best.is_steady and measured.rate >= best.rate)
            if is_as_good and (key_of(moved) in self._met or key_of(order) not in self._met):
                return measured
        return best
