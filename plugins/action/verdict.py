"""Sets the exit status from the reports. modules/verdict.py has the documentation."""

from typing import Any

from ..plugin_utils.reports import files, table
from ..plugin_utils.stage import Stage


class ActionModule(Stage):
    def perform(self, arguments: dict[str, Any], _: dict[str, Any]) -> dict[str, Any]:
        every = [files.read_back(run) for run in self.runs(arguments)]
        passed = [results["passed"] for results in every]
        return {
            "failed": not all(passed),
            "passed": passed,
            "msg": "\n".join(map(table.summary, every)),
        }
