"""Partial order sampling (Yuan, Yang and Gu, CAV 2018), which finds what takes several orders.

Threads stop at the sites of the pairs, and each stop draws a priority. When all threads rest, the
one with the highest goes on, and those that are about to conflict with it draw again.
"""

from __future__ import annotations

import random
from collections import Counter

from ..breakpoints import UNTIL_RELEASED, Breakpoints, Hit, Script
from ..module import Point
from ..rest import LOOK_SECONDS, Rest
from ..trace import Recorder
from .strategy import Pace, Strategy

_MOST_STOPS = 1000  # in one step
_MOST_VISITS = 32  # of one thread to one site, after which it is taken to be in a long loop


class Sampling(Strategy):
    """Draws a new schedule for each cycle."""

    needs_trace = True

    def schedule(self, recorder: Recorder, pace: Pace) -> Script:  # noqa: ARG002
        pairs = self._table.pairs.values()
        is_own = self._draws.random() < 0.75 and any(pair.is_likely for pair in pairs)
        stops = {point for pair in pairs if pair.is_likely or not is_own for point in pair.points}
        return _Scheduler(self._breakpoints, recorder, stops, self._draws)


class _Scheduler(Script):
    def __init__(
        self, breakpoints: Breakpoints, recorder: Recorder, stops: set[Point], draws: random.Random
    ) -> None:
        self._breakpoints = breakpoints
        self._recorder = recorder
        self._stops = stops
        self._draws = draws
        self._priorities: dict[int, float] = {}  # of the threads that have stopped
        self._visits: Counter[tuple[int, Point]] = Counter()  # in this step
        self._count = 0
        self._rest: Rest | None = None

    def begin_step(self, verb: str | None) -> None:  # noqa: ARG002
        self._visits.clear()
        self._count = 0

    def arrived(self, hit: Hit) -> None:
        process = hit.space.process
        if hit.point in self._recorder.exits:
            if len(process.threads) > 1 and not hit.seconds:
                hit.seconds, self._priorities[hit.tid] = UNTIL_RELEASED, -1
        elif hit.point in self._stops and self._breakpoints.has_company(process):
            self._visits[hit.tid, hit.point] += 1
            if self._count < _MOST_STOPS and self._visits[hit.tid, hit.point] <= _MOST_VISITS:
                hit.seconds, self._priorities[hit.tid] = UNTIL_RELEASED, self._draws.random()
                hit.keeps = True
                self._count += 1

    def left(self, hit: Hit) -> None:
        self._priorities.pop(hit.tid, None)

    def look(self) -> float | None:
        if not self._priorities:
            return None
        self._rest = self._rest or Rest(self._breakpoints)
        if self._rest.has_come():
            chosen, latest = (
                max(self._priorities, key=self._priorities.__getitem__),
                self._recorder.latest,
            )
            del self._priorities[chosen]
            for tid in self._priorities:
                if latest(tid).conflicts_with(latest(chosen)):
                    self._priorities[tid] = self._draws.random()
            self._rest = None
            self._breakpoints.tracer.end_hold(chosen)
        return LOOK_SECONDS
