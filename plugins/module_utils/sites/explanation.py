"""Says what the threads did in a cycle that has failed under some orders.

Such a cycle has breakpoints only at the orders' own sites. So the lab makes it fail once more
while it observes the modules in which those lie.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

from ..model.findings import Finding, MatchRule, accepts
from ..model.sites import Order, SiteFields, SiteReport
from . import interleaving
from .breakpoints import Breakpoints, Script
from .module import Module, Point
from .observation import OBSERVING_PATIENCE, KnownCode, Observation
from .search import Schedule

_NARRATIONS = 3  # cycles that may try to observe a failure
_Replay = Callable[[list[Order]], Schedule]


class Narrator:
    """Runs the cycles that show an interleaving. They are off the record."""

    def __init__(
        self,
        breakpoints: Breakpoints,
        code: KnownCode,
        match: list[MatchRule],
        rehearse: Callable[[list[Script]], list[Finding]],
        fields_of: Callable[[Point], SiteFields],
    ) -> None:
        self._breakpoints = breakpoints
        self._code = code
        self._match = match
        self._rehearse = rehearse
        self._fields_of = functools.cache(fields_of)

    def explain(self, failed: Schedule, replay: _Replay) -> SiteReport:
        """Return the orders of a cycle that has matched, as in this build, and its interleaving.

        `replay` returns a new schedule with some orders.
        """
        if not failed.held:
            return {}
        schedule = self._observed_failure(failed, replay) or failed
        states, fields_of = schedule.held, self._fields_of
        report = SiteReport(order=[])
        holds = [fields_of(state.held_at) for state in states if state.held_at]
        if schedule.has_both_sides:
            for state, hold in zip(states, holds):
                order, passed_at = state.order.as_json(), state.passed_at
                order["hold"] = hold
                order["until"] = fields_of(passed_at) if passed_at else order["until"]
                report["order"].append(order)
        else:  # they have only worked as pauses
            report["held"] = holds
        events = interleaving.chosen_events(schedule.recorder.trace(), states)
        report["interleaving"] = interleaving.describe(events, states, fields_of)
        return report

    def _observed_failure(self, failed: Schedule, replay: _Replay) -> Schedule | None:
        states = failed.held
        points = (point for state in states for point in (state.held_at, state.passed_at) if point)
        modules = {module for module, _ in points}
        own_modules = {module for module in modules if not module.is_runtime}

        def covers(module: Module) -> bool:
            return module in (own_modules or modules)

        orders = [state.order for state in states]
        patient = [order._replace(seconds=OBSERVING_PATIENCE * order.seconds) for order in orders]
        for _ in range(_NARRATIONS):
            schedule = replay(patient)
            observation = Observation(self._breakpoints, schedule.recorder, self._code, covers)
            schedule.scripts.insert(1, observation)
            if (ordering := schedule.ordering) and failed.ordering:
                ordering.on_hold = observation.renew
                ordering.manner = failed.ordering.manner
                if ordering.manner.outwaits:  # which knows only the threads of its own cycle
                    ordering.manner = ordering.manner._replace(outwaits=lambda *_: True)
            findings = self._rehearse(schedule.scripts)
            tells_as_much = schedule.has_both_sides if failed.has_both_sides else schedule.held
            if tells_as_much and any(accepts(self._match, finding) for finding in findings):
                return schedule
        return None
