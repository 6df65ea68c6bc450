"""Makes a run's images and programs. modules/provision.py has the documentation."""

from typing import Any

from ..plugin_utils.provision.order import Provisioner
from ..plugin_utils.run_folder import RunFolder
from ..plugin_utils.stage import Stage


class ActionModule(Stage):
    argument_spec = {**Stage.argument_spec, "lab_host": {"type": "dict", "default": {}}}  # noqa: RUF012

    def perform(self, arguments: dict[str, Any], _: dict[str, Any]) -> dict[str, Any]:
        host = arguments["lab_host"]
        run = RunFolder(arguments["run"])
        Provisioner(run, host.get("runtime"), host.get("busybox"), self.say).provision()
        return {}
