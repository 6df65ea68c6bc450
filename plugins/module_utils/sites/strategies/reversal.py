"""Reversing a pair: where A came before B, hold the thread at A until another has passed B.

This is the idea of RaceFuzzer (Sen, PLDI 2008), with holds as long as the observed gaps.
"""

from __future__ import annotations

import heapq
import math
import random
from collections import Counter

from ...model.sites import Site
from ..breakpoints import Breakpoints
from ..ordering import Ordering
from ..pairs import SHORTENING, SHORTEST_SECONDS, Pair, PairTable
from ..trace import Recorder
from .strategy import Pace, Strategy

_MOST_AT_ONCE, _PACE_PER_PAIR = 8, 0.02  # the slower a cycle is, the more pairs share it
_CANDIDATES = 64  # among which those are chosen
_MOST_DOUBLINGS = 3  # of a hold, one for each earlier attempt
_UNLIKELY_TURN = 1.5  # such pairs come once the likely ones have had a short and a whole hold


class Reversal(Strategy):
    """Tries each pair once before any twice, and the likeliest first."""

    def __init__(self, breakpoints: Breakpoints, table: PairTable, draws: random.Random) -> None:
        super().__init__(breakpoints, table, draws)
        self.steps: set[str | None] = set()  # in which the failure is expected
        self.is_thorough = False  # each pair gets its whole hold at once, as a fix is searched
        self._attempts: Counter[tuple[Site, str | None]] = Counter()  # by hold and step
        self._latest: tuple[list[Pair], Ordering] | None = None

    @property
    def share(self) -> float:
        return 4 if self._table.has_new() else 1

    def schedule(self, recorder: Recorder, pace: Pace) -> Ordering:
        pairs: list[Pair] = []
        for pair in heapq.nsmallest(_CANDIDATES, self._table.pairs.values(), key=self._turn):
            has_room = len(pairs) < min(_MOST_AT_ONCE, pace.mean / _PACE_PER_PAIR)
            if not pairs or (has_room and all(_can_share(pair, other) for other in pairs)):
                pairs.append(pair)
        orders = (pair.order._replace(seconds=self._seconds(pair, pace)) for pair in pairs)
        ordering = Ordering(self._breakpoints, recorder, [*orders, *pairs[0].needs])
        self._latest = pairs, ordering
        return ordering

    def _seconds(self, pair: Pair, pace: Pace) -> float:
        """Return the length of a pair's hold.

        Observing stretches the gaps, and only a timer makes a true one longer than a cycle. So
        a search for any failure begins with no more than the longest cycle and another.
        """
        if not (pair.attempts or self.is_thorough):
            return min(pair.order.seconds, pace.longest + pace.mean)
        doublings = (pair.attempts - (not self.is_thorough)) % (_MOST_DOUBLINGS + 1)
        return min(pair.longest, pair.order.seconds * (1 << doublings))

    def review(self, *, is_in_time: bool) -> None:
        """Count the pairs as tried, but for those whose race a time-out may have hidden."""
        pairs, ordering = self._latest or ([], None)
        for pair, state in zip(pairs, ordering.states if ordering else ()):
            pair.attempts += 1
            self._attempts[pair.order.hold, pair.step] += 1
            is_shortest = len(pairs) == 1 and state.order.seconds <= SHORTEST_SECONDS
            if state.held_at and not (is_in_time or is_shortest):
                shorter = state.order.seconds / (SHORTENING if len(pairs) == 1 else 1)
                pair.longest = max(SHORTEST_SECONDS, shorter)
            else:
                pair.is_tried |= bool(state.held_at) or pair.attempts >= pair.most_misses

    def _turn(self, pair: Pair) -> tuple[float, ...]:
        concern = pair.concern if pair.is_owed else 0
        turn = pair.attempts + (0 if pair.is_likely else _UNLIKELY_TURN)
        # Pairs with one hold have much the same effect, so each hold comes once before any twice.
        of_hold = self._attempts[pair.order.hold, pair.step]
        is_elsewhere = pair.step not in self.steps
        return -concern, turn, is_elsewhere, of_hold, pair.rank, self._draws.random()


def _can_share(one: Pair, other: Pair) -> bool:
    """Return whether neither hold is likely to get in the way of the other."""
    if one.attempts != other.attempts or one.order.hold == other.order.hold:
        return False
    if min(one.longest, other.longest) < math.inf or one.needs or other.needs:
        return False
    if one.span[1] < other.span[0] or other.span[1] < one.span[0]:
        return True
    return one.threads[0] not in other.threads and other.threads[0] not in one.threads
