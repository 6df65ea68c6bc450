"""What the strategies share that go over the pairs once."""

from __future__ import annotations

import abc
import random
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

from ..breakpoints import Breakpoints
from ..ordering import Ordering
from ..pairs import Pair, PairTable
from ..trace import Recorder
from .strategy import Pace, Strategy


@dataclass
class Progress:
    """How far one trial has come. Steps go by their verbs."""

    variant: int = 0  # of its script, of which a trial may have several
    misses: int = 0  # the cycles that have not finished it, although they were in time
    shortenings: int = 0  # of its holds
    covered: set[str | None] = field(default_factory=set)  # the steps that have met its hold
    spared: set[str | None] = field(default_factory=set)  # those that get none, for a time-out
    has_held: bool = False
    is_given_up: bool = False


class SinglePass(Strategy):
    """Repeats each trial until its hold has met each step in which the threads can race.

    A time-out that a hold uses up ends the cycle, and so hides any race in a later step. The trial
    then goes on without holds in the earliest step that had one.
    """

    def __init__(self, breakpoints: Breakpoints, table: PairTable, draws: random.Random) -> None:
        super().__init__(breakpoints, table, draws)
        self._progress: defaultdict[Hashable, Progress] = defaultdict(Progress)
        self._latest: tuple[Hashable, Pair, Ordering] | None = None

    @abc.abstractmethod
    def _trials(self, pairs: list[Pair]) -> dict[Hashable, Pair]:
        """Return those of the pairs that it tries, each by what tells it from the others."""

    @abc.abstractmethod
    def _ordering(self, pair: Pair, recorder: Recorder, progress: Progress) -> Ordering:
        """Return the script of one trial. The pair's own order comes first in it."""

    def _covered_by(self, pair: Pair) -> list[Pair]:
        """Return the pairs whose races the trial of this one stands for."""
        return [pair]

    def _variants(self, pair: Pair) -> int:  # noqa: ARG002
        return 1

    def _can_shorten(self, ordering: Ordering) -> bool:  # noqa: ARG002
        """Return whether the trial is still worth a cycle with shorter holds than these."""
        return False

    def untried(self, *, only_owed: bool) -> dict[Hashable, Pair]:
        """Return the trials that are left. A fix owes those that hold in its failing code."""
        pairs = self._table.pairs.values()
        chosen = [p for p in pairs if p.is_at_failure or (p.is_likely and not only_owed)]
        trials = self._trials(chosen)
        return {key: pair for key, pair in trials.items() if not self._is_finished(key, pair)}

    def _is_finished(self, key: Hashable, pair: Pair) -> bool:
        """Return whether a trial is through. A later observation may show a further step for it."""
        if not (progress := self._progress.get(key)):
            return False
        return progress.is_given_up or (progress.has_held and not self._steps_left(pair, progress))

    def _steps_left(self, pair: Pair, progress: Progress) -> set[str | None]:
        steps = {verb for other in self._covered_by(pair) for verb in other.meeting_steps}
        return steps - progress.covered - progress.spared

    def begin_again(self) -> None:
        self._progress.clear()

    def schedule(self, recorder: Recorder, pace: Pace) -> Ordering:  # noqa: ARG002
        trials = self.untried(only_owed=True) or self.untried(only_owed=False)
        key, pair = self._draws.choice(list(trials.items()))
        progress = self._progress[key]
        ordering = self._ordering(pair, recorder, progress)
        has_missed_step = progress.misses and self._steps_left(pair, progress)
        ordering.manner = ordering.manner._replace(
            spared=frozenset(progress.spared),
            delays_signals=bool(has_missed_step or progress.spared),
        )
        self._latest = key, pair, ordering
        return ordering

    def review(self, *, is_in_time: bool) -> None:
        if not self._latest:
            return
        key, pair, ordering = self._latest
        progress, state = self._progress[key], ordering.states[0]
        held_in = ordering.verbs_held_in(state)
        later = {other.step for other in self._covered_by(pair)} | self._steps_left(pair, progress)
        later -= progress.covered | progress.spared | set(held_in[:1])
        if is_in_time or not held_in:
            progress.covered.update(held_in)
            progress.has_held |= bool(state.held_at)
            progress.misses += 1
            progress.is_given_up = progress.misses >= pair.most_misses
        elif later and held_in[0] not in progress.spared:
            progress.spared.add(held_in[0])
        else:
            progress.shortenings += 1
            progress.is_given_up = not self._can_shorten(ordering)
        has_variant = state.held_at and progress.variant + 1 < self._variants(pair)
        if has_variant and self._is_finished(key, pair):
            self._progress[key] = Progress(variant=progress.variant + 1)
