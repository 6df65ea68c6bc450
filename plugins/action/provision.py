"""Makes a run's images and programs. modules/provision.py has the documentation."""

from typing import Any

from ..plugin_utils.provision.order import Provisioner
from ..plugin_utils.stage import Stage


class ActionModule(Stage):
    argument_spec = {**Stage.argument_spec, "lab_host": {"type": "dict", "default": {}}}  # noqa: RUF012

    def perform(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        for run in self.planned_runs(arguments):
            with self.sites(run, variables, arguments["lab_host"]) as sites:
                Provisioner(run, sites, self.say).provision()
        return {}
