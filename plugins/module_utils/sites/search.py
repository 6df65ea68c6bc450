"""The search in one container: observe, choose schedules from the pairs, and shrink a match."""

from __future__ import annotations

import functools
import random
from collections.abc import Generator, Iterable
from typing import NamedTuple

from ..model.findings import MatchRule
from ..model.sites import Order, PairCoverage, Site
from . import mapping
from .branches import NewBranches
from .breakpoints import Breakpoints, Script
from .conflicts import Rank
from .lingering import Lingering
from .module import Module, Point
from .observation import FIRST_ALLOWANCE, OBSERVING_PATIENCE, KnownCode, Observation, Watch
from .ordering import Ordering, OrderState
from .pairs import Concern, PairTable, Races
from .shrinking import Outcome, Shrinking, Shrunk, View
from .strategies.interrupting import Interrupting
from .strategies.outwaiting import Outwaiting
from .strategies.prolonging import Prolonging
from .strategies.reversal import Reversal
from .strategies.sampling import Sampling
from .strategies.strategy import Pace, Strategy
from .trace import Recorder

_OBSERVING_SHARE = 0.25  # of the time
_RUNTIME_TURN = 4  # one observation in this many covers glibc, the loader and their like
_GROWTH = 1.1  # of the pairs by an observation, which makes another one worth its time
_OWED_OBSERVATIONS, _MOST_OWED_OBSERVATIONS = 3, 8  # the more are for those that were cut short
# Between two releases of a large program most code has changed, and its pairs would take hours.
# So once a fix has been searched this long, and has withstood this many, it owes only the pairs
# that have to do with the failure.
_ENOUGH_SECONDS, _ENOUGH_PAIRS = 60.0, 32
# On a busy machine a hold may end too soon, or a thread may never come to its site. So a fix is
# searched in this many rounds, of which a further one begins only within these seconds.
_ROUNDS, _ROUNDS_SECONDS = 3, 5.0
_LEAST_ALLOWANCE, _MOST_ALLOWANCE = 200, 48_000
_TIMING_WORTH = 4  # cycles' time in holds, from which on it pays to time them more closely
_LONGEST_TO_GROW = 5.0  # seconds of observing. The next would take four times as long.
_LINGER_SECONDS = (0.01, 0.02, 0.1)
# The rate that will do after each shrinking that has not led to steady orders.
_MODEST_RATES = (1, 0.7, 0.7, 0.5, 0.5, 0.3)


class Schedule(NamedTuple):
    """The scripts of one cycle."""

    recorder: Recorder
    scripts: list[Script]  # the recorder comes first

    @property
    def ordering(self) -> Ordering | None:
        return next((script for script in self.scripts if isinstance(script, Ordering)), None)

    @property
    def has_both_sides(self) -> bool:
        """Return whether any of its orders was more than a pause."""
        return any(state.has_both_sides for state in self.held)

    @property
    def held(self) -> list[OrderState]:
        """Return the states of the orders under which a thread has been held."""
        return [state for state in self.ordering.states if state.held_at] if self.ordering else []


class CycleResult(NamedTuple):
    """What the search has to know of a cycle that it has asked for."""

    matched: bool
    seconds: float
    has_failed: bool
    is_in_time: bool  # the breakpoints have used up no time-out of the subject


class Lead(NamedTuple):
    """What the search of a fix knows of its controls."""

    sites: tuple[Site, ...] = ()
    shapes: frozenset[int] = frozenset()  # of the functions that they ran


class _Detour(NamedTuple):
    """Orders under which a thread has come to sites that no observation has seen."""

    orders: tuple[Order, ...]
    sites: set[Point]


class SiteSearch:
    """Yields a schedule for each cycle, for ever."""

    def __init__(
        self, breakpoints: Breakpoints, code: KnownCode, match: list[MatchRule], seed: str
    ) -> None:
        self.usual_rate = 0.0
        self.pace = Pace()
        self.lead: Lead | None = None  # makes this the search of a fix
        self.is_shrinking = False
        self.observations = 0
        self.shrunk: Shrunk | None = None  # the latest that it has come to
        self._breakpoints = breakpoints
        self._code = code
        self._table = PairTable()
        draws = random.Random(seed)
        self._reversal = Reversal(breakpoints, self._table, draws)
        self._reversal.steps = {step for rule in match for step in rule.get("step", ())}
        self._reversal.steps = self._reversal.steps or {"stop", "signal"}
        self._sampling = Sampling(breakpoints, self._table, draws)
        self.prolonging = Prolonging(breakpoints, self._table, draws)
        self._passes = [
            Interrupting(breakpoints, self._table, draws),
            Outwaiting(breakpoints, self._table, draws),
            self.prolonging,
        ]
        self._allowance = FIRST_ALLOWANCE
        self._observing_seconds = 0.0
        self._round = 1
        self._is_cut_short = self._may_see_more = False  # the latest observation
        self._unseen: set[Point] = set()  # in the functions of the likely pairs
        self._needs: dict[Point, tuple[Order, ...]] = {}  # of the detours' sites
        self._detours: list[_Detour] = []  # that are still to be observed
        self._unsteady: list[Shrunk] = []  # the results of shrinkings that it has not taken
        self._in_functions = functools.cache(mapping.in_functions_of)

    def go_on_from(self, other: SiteSearch) -> None:
        """Owe no pair that another search has tried."""
        self._table.familiar = {key for key, pair in other._table.pairs.items() if pair.is_tried}

    def coverage(self) -> PairCoverage:
        pairs = [p for p in self._table.pairs.values() if p.rank is not Rank.IMPLIED]
        untried = [pair for pair in pairs if not pair.is_tried]
        return {
            "tried": len(pairs) - len(untried),
            "pairs": len(pairs),
            "seconds_left": round(sum(self.pace.mean + pair.order.seconds for pair in untried), 2),
            "schedules": self._sampling.cycles,
            "sites": len(self._code.ran),
        }

    @property
    def owed(self) -> int:
        """Return how many observations and pairs the search still owes."""
        return self._owed_pairs + (0 if self._has_run_long else self._owed_observations)

    @property
    def _seconds(self) -> float:
        return self._observing_seconds + self._trying_seconds

    @property
    def _has_run_long(self) -> bool:
        return bool(self.lead) and self._seconds >= _ENOUGH_SECONDS

    @property
    def _owed_reversals(self) -> int:
        pairs = self._table.pairs.values()
        owed = [pair.concern for pair in pairs if pair.is_owed]
        if not self._has_run_long:
            return len(owed)
        to_enough = _ENOUGH_PAIRS - sum(pair.is_tried for pair in pairs)
        return max(owed.count(Concern.FAILING), min(len(owed), to_enough))

    @property
    def _owed_pairs(self) -> int:
        trials = sum(len(strategy.untried(only_owed=True)) for strategy in self._passes)
        return self._owed_reversals + trials

    @property
    def _trying_seconds(self) -> float:
        return sum(strategy.seconds for strategy in (self._reversal, self._sampling, *self._passes))

    @property
    def _owed_observations(self) -> int:
        owed = max(int(self._is_cut_short), self._round * _OWED_OBSERVATIONS - self.observations)
        return max(owed, len(self._detours))

    def cycles(self) -> Generator[Schedule, CycleResult, None]:
        while True:
            if self._is_timing_due():
                outcome = yield from self._time()
            elif self._is_observation_due():
                outcome = yield from self._observe()
            else:
                outcome = yield from self._try()
            # It is only asked for more cycles if its earlier orders have not been confirmed.
            if outcome.matched and not self.lead:
                yield from self._shrink(outcome)
            self._consider_round()

    def _consider_round(self) -> None:
        """Once a quick search of a fix is through, owe the pairs of the failure again."""
        if not self.lead or self._round == _ROUNDS or self._seconds > _ROUNDS_SECONDS or self.owed:
            return
        for pair in self._table.pairs.values():
            if pair.concern is Concern.FAILING:
                pair.is_tried, pair.attempts = False, self._round  # its hold doubles with those
        for strategy in self._passes:
            strategy.begin_again()
        self._round += 1

    def _is_timing_due(self) -> bool:
        """Return whether the latest pairs have holds so long that a cycle to time them pays."""
        if self._table.has_new() and not self.lead:
            return False
        untimed = (p for p in self._table.pairs.values() if p.is_likely and not p.is_timed)
        return sum(pair.order.seconds for pair in untimed) > _TIMING_WORTH * self.pace.mean

    def _time(self) -> Generator[Schedule, CycleResult, Outcome]:
        recorder = Recorder()
        scripts = [self._watch(recorder), self._lingering(recorder, self.observations - 1)]
        outcome, _ = yield from self._run(recorder, scripts, is_traced=True)
        self._table.take_times(outcome.races or Races([]), outcome.seconds, self.pace.longest)
        return outcome

    def _lingering(self, recorder: Recorder, observation: int) -> Lingering:
        seconds = _LINGER_SECONDS[observation % len(_LINGER_SECONDS)]
        return Lingering(self._breakpoints, recorder, seconds, before_signals=bool(observation % 2))

    def _is_observation_due(self) -> bool:
        """Return whether to observe. That comes before any pair is tried again, while it pays."""
        if self.owed and not self._owed_pairs:
            return True
        if not self._table.pairs or (self._may_see_more and not self._table.has_new()):
            return True
        if self._has_run_long and self._owed_pairs and not self._may_see_more:
            return False  # in a large program each one adds a few pairs, so the debt would stay
        share = 1 if self._detours and not self._table.has_new() else _OBSERVING_SHARE
        return self._observing_seconds <= share * self._trying_seconds

    def _try(self) -> Generator[Schedule, CycleResult, Outcome]:
        recorder, self._reversal.is_thorough = Recorder(), bool(self.lead)
        strategy = self._next_strategy()
        branches = NewBranches(self._unseen)
        watch = self._watch(recorder) if strategy.needs_trace else branches
        outcome, result = yield from self._run(
            recorder, [watch, strategy.schedule(recorder, self.pace)]
        )
        self._unseen -= branches.taken
        met = tuple(state.order for state in outcome.states if state.is_met)
        if branches.taken and met and not result.has_failed:
            self._detours.append(_Detour(met, branches.taken))
        strategy.seconds += result.seconds
        strategy.cycles += 1
        strategy.review(is_in_time=result.is_in_time)
        return outcome

    def _next_strategy(self) -> Strategy:
        only_owed = bool(self.lead) or self._table.has_new()
        passes = [strategy for strategy in self._passes if strategy.untried(only_owed=only_owed)]
        strategies: list[Strategy] = [self._reversal, self._sampling, *passes]
        if self.lead and passes and not self._owed_reversals:
            strategies = list(passes)
        return min(strategies, key=lambda strategy: strategy.seconds / strategy.share)

    def _observe(self) -> Generator[Schedule, CycleResult, Outcome]:
        """Observe one cycle. Some have a strategy too, for the code that only it brings to run."""
        number, recorder, table = self.observations, Recorder(), self._table
        has_runtime = number % _RUNTIME_TURN == _RUNTIME_TURN - 1
        has_runtime &= not (self._is_cut_short or self._detours or table.has_new())
        if self.lead:
            has_runtime = any(map(mapping.is_of_runtime, self.lead.sites))
        observation = self._observation(recorder, has_runtime=has_runtime)
        scripts: list[Script | None] = [observation]
        if self._detours:
            scripts.append(self._follow(self._detours.pop(0), recorder))
        elif table.pairs and (strategy := (None, self._sampling, self._reversal)[number % 3]):
            scripts.append(strategy.schedule(recorder, self.pace))
        scripts.append(self._lingering(recorder, number))
        outcome, result = yield from self._run(recorder, scripts, is_traced=True)
        self._observing_seconds += result.seconds
        self.observations += 1
        known = sum(pair.is_likely for pair in table.pairs.values())
        if outcome.races:
            concern_of = functools.cache(self._concern)
            is_clean = not result.has_failed
            table.add(outcome.races, recorder.steps, concern_of, self._needs, is_clean=is_clean)
        is_partial = not (observation.is_complete or has_runtime) or self._breakpoints.has_overrun
        may_grow = result.is_in_time and self.observations < _MOST_OWED_OBSERVATIONS
        may_grow &= result.seconds < self.pace.mean + _LONGEST_TO_GROW
        self._is_cut_short = is_partial and may_grow
        if not result.is_in_time:
            self._allowance = max(_LEAST_ALLOWANCE, self._allowance // 4)
        elif self._is_cut_short and not observation.is_complete:
            self._allowance = min(_MOST_ALLOWANCE, 4 * self._allowance)
        if not is_partial:  # or the code that was left out would pass for new
            likely = (at for pair in table.pairs.values() if pair.is_likely for at in pair.points)
            self._unseen = self._code.unseen_around(likely) - self._needs.keys()
        has_grown = sum(pair.is_likely for pair in table.pairs.values()) > _GROWTH * known
        self._may_see_more = (
            has_grown or self._is_cut_short or self.observations < _OWED_OBSERVATIONS
        )
        return outcome

    def _follow(self, detour: _Detour, recorder: Recorder) -> Ordering:
        self._needs.update(dict.fromkeys(detour.sites, detour.orders))
        orders = (o._replace(seconds=OBSERVING_PATIENCE * o.seconds) for o in detour.orders)
        return Ordering(self._breakpoints, recorder, orders)

    def _observation(self, recorder: Recorder, *, has_runtime: bool) -> Observation:
        def covers(module: Module) -> bool:
            return has_runtime or not module.is_runtime

        allowance = FIRST_ALLOWANCE if has_runtime else self._allowance
        return Observation(self._breakpoints, recorder, self._code, covers, allowance)

    def _run(
        self, recorder: Recorder, scripts: Iterable[Script | None], *, is_traced: bool = False
    ) -> Generator[Schedule, CycleResult, tuple[Outcome, CycleResult]]:
        schedule = Schedule(recorder, [recorder, *filter(None, scripts)])
        result = yield schedule
        is_traced |= result.matched and any(isinstance(s, Watch) for s in schedule.scripts)
        states = schedule.ordering.states if schedule.ordering else []
        races = Races(recorder.trace()) if is_traced else None
        return Outcome(result.matched, result.seconds, states, races), result

    def _watch(self, recorder: Recorder) -> Watch:
        offsets: dict[Module, set[int]] = {}
        for module, offset in self._table.involved:
            offsets.setdefault(module, set()).add(offset)
        return Watch(self._breakpoints, recorder, lambda module: offsets.get(module, set()))

    def _shrink(self, failure: Outcome) -> Generator[Schedule, CycleResult, None]:
        self.is_shrinking = True
        if failure.races:
            self._table.involved |= failure.races.involved()
        trials = Shrinking(self._table, self.usual_rate).run(failure)
        try:
            trial = next(trials)
            while True:
                recorder = Recorder()
                watch = self._watch(recorder) if trial.view is View.PAIRS else None
                if trial.view is View.ALL:
                    watch = self._observation(recorder, has_runtime=False)
                scripts = [watch, Ordering(self._breakpoints, recorder, trial.orders)]
                outcome, _ = yield from self._run(recorder, scripts, is_traced=bool(watch))
                trial = trials.send(outcome)
        except StopIteration as end:
            self._settle(end.value)
        self.is_shrinking = False

    def _settle(self, shrunk: Shrunk | None) -> None:
        """Take steady orders at once, and after a while the best of the others."""
        if not shrunk:
            return
        self._unsteady.append(shrunk)
        best = max(self._unsteady, key=lambda shrunk: (shrunk.is_steady, shrunk.rate))
        modest = _MODEST_RATES[min(len(self._unsteady), len(_MODEST_RATES)) - 1]
        if best.is_steady or best.rate >= max(modest, 1 - (1 - self.usual_rate) ** 3):
            self.shrunk = best
            self._unsteady.remove(best)

    def _concern(self, point: Point) -> Concern:
        """Return a site's concern. With no control, all of the subject's own code is new."""
        module, offset = point
        if self.lead and offset in self._in_functions(self.lead.sites, module):
            return Concern.FAILING
        if module.is_runtime or (function := module.function_at(offset)) is None:
            return Concern.NONE
        is_known = self.lead and module.shape(function) in self.lead.shapes
        return Concern.NONE if is_known else Concern.CHANGED
