"""Runs a run's cells. modules/loop.py has the documentation."""

from typing import Any

from ..module_utils.errors import LabError
from ..plugin_utils.stage import Stage


class ActionModule(Stage):
    def perform(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        breakdowns = []
        for run in self.planned_runs(arguments):
            with self.sites(run, variables, {}) as sites:
                breakdowns.append(sites.loop(run.read_order()))
        if any(breakdowns):
            raise LabError("\n".join(dict.fromkeys(filter(None, breakdowns))))
        return {}
