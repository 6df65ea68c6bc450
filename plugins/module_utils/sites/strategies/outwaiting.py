"""Outwaiting: hold a thread until no other will do anything more by itself.

A reversal ends at the first event that it waits for. That misses a race which a program has only
papered over, with a join that times out or with a signal that it sends again after a sleep.
"""

from __future__ import annotations

from collections.abc import Hashable

from ...tracer.processes import Process
from ..ordering import Manner, Ordering
from ..pairs import Pair
from ..trace import Recorder
from .single_pass import Progress, SinglePass


class Outwaiting(SinglePass):
    """Has one trial for each site at which a pair holds."""

    def _trials(self, pairs: list[Pair]) -> dict[Hashable, Pair]:
        """Return the pair with the longest gap for each such site, and for each way to it."""
        by_gap = sorted(pairs, key=lambda pair: pair.order.seconds)
        return {(pair.order.hold, pair.order.after): pair for pair in by_gap}

    def _covered_by(self, pair: Pair) -> list[Pair]:
        return self._table.by_hold[pair.order.hold]

    def _ordering(self, pair: Pair, recorder: Recorder, progress: Progress) -> Ordering:  # noqa: ARG002
        at_failure = [other for other in self._covered_by(pair) if other.is_at_failure]
        awaited = {(other.step, birth) for other in at_failure for birth in other.awaited}

        def is_awaited(process: Process, tid: int) -> bool:
            return (recorder.steps[-1], recorder.birth_of(process, tid)) in awaited

        ordering = Ordering(self._breakpoints, recorder, [pair.order, *pair.needs])
        ordering.manner = Manner(outwaits=is_awaited, outlasts_commands=pair.is_at_failure)
        return ordering
