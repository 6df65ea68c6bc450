"""Interrupting: reverse a pair, and stop the thread that has overtaken right after its site.

In a plain reversal that thread runs on until it rests. That misses a race which needs the held
thread's steps between two of the other's, such as a deadlock behind an earlier use of one lock.
"""

from __future__ import annotations

from collections.abc import Hashable

from ..ordering import Ordering
from ..pairs import SHORTENING, SHORTEST_SECONDS, Pair, key_of
from ..trace import Recorder
from .single_pass import Progress, SinglePass


class Interrupting(SinglePass):
    """Tries each pair once with its second order."""

    def _trials(self, pairs: list[Pair]) -> dict[Hashable, Pair]:
        return {key_of(pair.order): pair for pair in pairs if pair.interruption}

    def _can_shorten(self, ordering: Ordering) -> bool:
        return ordering.states[0].order.seconds > SHORTEST_SECONDS

    def _ordering(self, pair: Pair, recorder: Recorder, progress: Progress) -> Ordering:
        seconds = min(pair.longest, pair.order.seconds / SHORTENING**progress.shortenings)
        order = pair.order._replace(seconds=max(SHORTEST_SECONDS, seconds))
        orders = filter(None, [order, pair.interruption, *pair.needs])
        return Ordering(self._breakpoints, recorder, orders)
