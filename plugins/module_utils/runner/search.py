"""Finds the condition under which a `fail` cell matches most often in a second.

A cell that fails readily as it is stays so. Otherwise the search of orders begins, and each
condition that pauses no thread gets a first cycle in between. Those that pause blindly wait until
the pairs are through, as they only add what breakpoints cannot reach, such as a shell script or an
emulated program. A turn goes to the condition with the most matches a second, where each has a
little hope added. Orders name the lines of the race, so they win once they are found, and no other
condition wins before their search has had its chance.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from ..perturb.condition import Condition
from ..perturb.perturbation import USUAL_SECONDS
from ..stats.cycle_rule import FEWEST_MATCHES
from . import tuning
from .turns import ScheduledCell


class Trial(NamedTuple):
    """A condition for the search to try next, and for how long."""

    condition: Condition
    seconds: float  # of which one cycle is the least


class ConditionSearch:
    """The search of one `fail` cell."""

    def __init__(self, cell: ScheduledCell, conditions: list[Condition]) -> None:
        """Set up a search. The first condition wins unless another does better."""
        self._cell, self._stats = cell, cell.stats
        self._conditions = list(conditions)

    @property
    def _first(self) -> Condition:
        return self._conditions[0]

    @property
    def _sweep(self) -> Condition | None:
        """Return the search of orders, if it is among the choices."""
        return next((condition for condition in self._conditions[1:] if condition.sweep), None)

    @property
    def _has_pairs(self) -> bool:
        coverage = self._cell.state.coverage
        return bool(coverage and coverage["pairs"])

    @property
    def replicas(self) -> int:
        return self._first.replicas

    @property
    def best_matches(self) -> int:
        return max((counts.matches for counts in self._stats.searched.values()), default=0)

    @property
    def is_opening(self) -> bool:
        """Return whether the search of orders is still taking its first turns, with no match."""
        return not self._stats.total.matches and bool(self._untried()) and self._has_pairs_left()

    def widen(self, replicas: int) -> None:
        """Go on side by side. That load may hide the bug, so running alone stays a choice.

        The search of orders stays in its one container, as others would only repeat it.
        """
        tried = self._stats.tried
        alone = [c for c in self._conditions if c == self._first or c.sweep or tried(c).matches]
        shared = [c for c in self._conditions if c == self._first or not c.sweep]
        self._conditions = [c._replace(replicas=replicas) for c in shared] + alone

    def next(self, budget: float, *, may_end: bool) -> Trial | Condition:
        """Return the next trial, or the winner. Until it `may_end`, the first condition runs."""
        is_late = self._stats.total.seconds >= tuning.SEARCH_SHARE * budget
        choice = self._choose(is_late=is_late)
        if isinstance(choice, Trial) or may_end or is_late:
            return choice
        return Trial(self._first, self._spent(self._first) / 2)

    def _choose(self, *, is_late: bool) -> Trial | Condition:
        if unusable := self._stats.unusable:
            self._conditions[1:] = [c for c in self._conditions[1:] if c.alone not in unusable]
        if found := self._cell.found(self.replicas):
            return found
        sweep, first = self._sweep, self._stats.tried(self._first)
        if len(self._conditions) == 1:
            return self._first
        if sweep and self._cell.explains:
            return self._explaining(sweep, is_late=is_late)
        if first.cycles < tuning.READY_CYCLES * (first.matches + 1):
            if first.matches >= FEWEST_MATCHES:
                return self._first
            if not (first.cycles and (is_late or self._is_too_slow_to_wait())):
                return Trial(self._first, 0)
        spent = {condition: self._spent(condition) for condition in self._choices(is_late=is_late)}
        least = 1 if is_late else FEWEST_MATCHES
        proven = [c for c in spent if self._stats.tried(c).matches >= least and c != sweep]
        if sweep and self._cell.is_shrinking and not (is_late and proven):
            return Trial(sweep, math.inf)
        if not proven:
            has_only_sweep = is_late and sweep and self._stats.tried(sweep).matches
            return sweep if sweep and has_only_sweep else self._most_promising(spent)
        # Less one match, so that a lucky few do not beat a steady many.
        best = max(proven, key=lambda c: (self._stats.tried(c).matches - 0.9) / spent[c])
        awaits_orders = sweep and self._may_find_orders(sweep)
        if is_late or (self._is_settled(best, spent) and not awaits_orders):
            return best
        # What is sure needs no more cycles here, as it is about to be measured.
        return self._most_promising({c: spent[c] for c in spent if c not in proven} or spent)

    def _choices(self, *, is_late: bool = False) -> list[Condition]:
        if is_late or not self._has_pairs_left():
            return self._conditions
        tried = self._stats.tried
        others = self._conditions[1:]
        return [self._first, *(c for c in others if not c.delay or tried(c).matches)]

    def _is_too_slow_to_wait(self) -> bool:
        """Return whether the search of orders should begin before the undisturbed cycles end.

        They go on after any match, which may show a bug that needs no help.
        """
        first = self._stats.tried(self._first)
        is_slow = first.cycles >= tuning.FIRST_CYCLES and first.seconds >= tuning.FIRST_SECONDS
        return is_slow and self.is_opening

    def _untried(self) -> list[Condition]:
        """Return the conditions that have had no cycle, but for those with long holds."""
        others = (c for c in self._choices()[1:] if not c.sweep and c.delay <= USUAL_SECONDS)
        return [condition for condition in others if not self._stats.tried(condition).attempts]

    def _has_pairs_left(self) -> bool:
        return bool(self._sweep) and self._stats.tried(self._sweep or self._first).owed != 0

    def _may_find_orders(self, sweep: Condition) -> bool:
        """Return whether the search of orders has not had its chance yet.

        It gets to try each pair, and a moment for schedules that take several. It also goes on
        while it matches readily, as its next shrinking may succeed.
        """
        swept = self._stats.tried(sweep)
        is_early = self._has_pairs and self._spent(sweep) < tuning.PATIENT_SECONDS
        matches_readily = self._has_pairs and swept.cycles < tuning.READY_CYCLES * swept.matches
        has_hope = self._has_pairs_left() or is_early or matches_readily
        return has_hope and swept.matches < tuning.SWEEP_MATCHES

    def _most_promising(self, spent: dict[Condition, float]) -> Trial:
        """Return a trial of one of the conditions, which have had these seconds so far."""
        if untried := self._untried():
            trials = len(self._stats.searched.keys() - {self._sweep})
            if self._sweep and self._has_pairs_left():
                left = tuning.SWEEPS_PER_TRIAL * trials - self._stats.tried(self._sweep).attempts
                if left > 0:
                    return Trial(self._sweep, 0)
            return Trial(untried[0], 0)
        if not self._stats.total.matches and all(spent.values()):
            # The bug may be one that every disturbance hides.
            broad = (seconds for c, seconds in spent.items() if not (c.sweep or c.watches_less))
            others = sum(broad) - spent[self._first]
            if others - tuning.PATIENT_SECONDS > spent[self._first]:
                return Trial(self._first, others)
        cycle = self._pace(self._first) / self.replicas
        chosen = max(
            spent, key=lambda condition: self._hoped_rate(condition, spent[condition] or cycle)
        )
        return Trial(chosen, spent[chosen] / 2)

    def _explaining(self, sweep: Condition, *, is_late: bool) -> Trial | Condition:
        """Return the choice of a cell that wants orders, unless it nearly always fails without."""
        first = self._stats.tried(self._first)
        if self._cell.is_shrinking:
            return Trial(sweep, math.inf)
        if first.cycles < tuning.TELLING_CYCLES and not is_late:
            return Trial(self._first, 0)
        if is_late or first.matches > tuning.NEARLY_ALL * first.cycles:
            return self._first
        return Trial(sweep, math.inf)

    def _is_settled(self, best: Condition, spent: dict[Condition, float]) -> bool:
        verdict = tuning.VERDICT_MATCHES * spent[best] / self._stats.tried(best).matches
        return sum(spent.values()) >= tuning.SHARE_OF_VERDICT * verdict

    def _hoped_rate(self, condition: Condition, spent: float) -> float:
        """Return the matches a second that the condition may turn out to bring."""
        if condition.sweep:  # its matches are mostly those of its shrinking
            if self._has_pairs_left() or (self._has_pairs and self._stats.tried(condition).matches):
                return tuning.SWEEP_HOPE / spent
            return (tuning.PLAIN_HOPE if self._has_pairs else tuning.HOPE) / spent
        guess = condition.delay / 2 / condition.replicas  # so that long holds are tried late
        hope = tuning.PLAIN_HOPE if condition.watches_less else tuning.HOPE
        return (self._stats.tried(condition).matches + hope) / max(spent, guess)

    def _spent(self, condition: Condition) -> float:
        """Return the seconds that are charged to a condition.

        A match is charged as a clean cycle. Its examination or time-out comes in any case.
        """
        counts = self._stats.tried(condition)
        matches = counts.matches and counts.matches * self._pace(condition)
        return (counts.unmatched_seconds + matches) / condition.replicas

    def _pace(self, condition: Condition) -> float:
        """Return the seconds of a clean cycle under the condition, or else a guess at them."""
        counts, first = self._stats.tried(condition), self._stats.tried(self._first)
        if counts.clean:
            return max(counts.clean_seconds / counts.clean, 1e-9)
        pace = max(counts.seconds * condition.replicas / max(1, counts.cycles), 1e-9)
        if first.clean:
            return min(pace, first.clean_seconds / first.clean + condition.delay)
        return pace
