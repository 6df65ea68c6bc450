"""Performs compare, bisect or shrink. modules/study.py has the documentation."""

from typing import Any

from ..plugin_utils.stage import Stage
from ..plugin_utils.study import studies


class ActionModule(Stage):
    argument_spec = {**Stage.argument_spec, "lab_host": {"type": "dict", "default": {}}}  # noqa: RUF012

    def perform(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        for run in self.planned_runs(arguments):
            with self.sites(run, variables, arguments["lab_host"]) as sites:
                studies.perform(run, sites, self.say)
        return {}
