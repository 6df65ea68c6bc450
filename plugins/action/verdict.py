"""Sets the exit status from the reports. modules/verdict.py has the documentation."""

from typing import Any

from ..plugin_utils.reports import files, table
from ..plugin_utils.run_folder import RunFolder
from ..plugin_utils.stage import Stage


class ActionModule(Stage):
    def perform(self, arguments: dict[str, Any], _: dict[str, Any]) -> dict[str, Any]:
        results = files.read_back(RunFolder(arguments["run"]))
        return {"failed": not results["passed"], "msg": table.summary(results)}
