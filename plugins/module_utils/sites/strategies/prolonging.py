"""Prolonging: put a control's orders into effect in its fix, and let one of them outwait.

Where a race takes several orders, no single hold brings the threads to it. A fix that only waits
for a while would then withstand both the control's short holds and each long hold by itself.
"""

from __future__ import annotations

import dataclasses
import random
from collections.abc import Hashable, Iterable

from ...model.sites import Order, Site
from ...tracer.processes import Process
from .. import mapping
from ..breakpoints import Breakpoints
from ..module import Module
from ..ordering import Finder, Manner, Ordering
from ..pairs import Pair, PairTable
from ..trace import Recorder
from .single_pass import Progress, SinglePass


class Prolonging(SinglePass):
    """Has one trial for each order of a control that needs several."""

    def __init__(self, breakpoints: Breakpoints, table: PairTable, draws: random.Random) -> None:
        super().__init__(breakpoints, table, draws)
        self.orders: tuple[Order, ...] = ()  # of the control
        self.find: Finder = lambda *_: ()  # gives their sites in this build
        self._places: dict[Order, int] = {}  # how many sites stand for an order's hold

    def _variants(self, pair: Pair) -> int:
        """Return the sites of the hold's line, as the race may need any one of them."""
        return self._places.get(pair.order, 1)

    def _trials(self, pairs: list[Pair]) -> dict[Hashable, Pair]:
        """Return a pair for each order, which needs the others. Outwaiting covers a single one."""
        at_failure = next((pair for pair in pairs if pair.is_at_failure), None)
        if not at_failure or len(self.orders) < 2:
            return {}
        trials: dict[Hashable, Pair] = {}
        for order in self.orders:
            others = tuple(other for other in self.orders if other != order)
            trials[order] = dataclasses.replace(
                at_failure, order=order, needs=others, meeting_steps=self._meeting_steps(order)
            )
        return trials

    def _meeting_steps(self, order: Order) -> set[str | None]:
        """Return the steps in which a thread at the order's hold has been seen to race."""
        steps: set[str | None] = set()
        for pairs in self._table.by_hold.values():
            module, offset = pairs[0].points[0]
            if offset in self.find(order.hold, module, False):
                steps.update(*(pair.meeting_steps for pair in pairs))
        return steps

    def _ordering(self, pair: Pair, recorder: Recorder, progress: Progress) -> Ordering:
        at_failure = [other for other in self._table.pairs.values() if other.is_at_failure]
        awaited = {birth for other in at_failure for birth in other.awaited}

        def is_awaited(process: Process, tid: int) -> bool:
            return recorder.birth_of(process, tid) in awaited

        def find(site: Site, module: Module, is_hold: bool) -> Iterable[int]:
            if not (is_hold and site == pair.order.hold):
                return self.find(site, module, is_hold)
            runs = mapping.runs(module, list(self.find(site, module, False)))
            self._places[pair.order] = max([self._variants(pair), *map(len, runs)])
            return [run[progress.variant % len(run)] for run in runs]

        ordering = Ordering(self._breakpoints, recorder, [pair.order, *pair.needs], find)
        ordering.manner = Manner(outwaits=is_awaited, outlasts_commands=True)
        return ordering
