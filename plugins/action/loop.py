"""Runs a run's cells. modules/loop.py has the documentation."""

from typing import Any

from ..module_utils.errors import LabError
from ..plugin_utils import contact
from ..plugin_utils.run_folder import RunFolder
from ..plugin_utils.stage import Stage


class ActionModule(Stage):
    def perform(self, arguments: dict[str, Any], _: dict[str, Any]) -> dict[str, Any]:
        if breakdown := contact.run_cells(RunFolder(arguments["run"]), self.say):
            raise LabError(breakdown)
        return {}
