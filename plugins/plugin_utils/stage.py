"""What the action plugins share. Each is one stage of a run."""

from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils.errors import LabError, explained
from .fleet.sites import Sites
from .reports.text import harmless
from .run_folder import RunFolder


class Stage(ActionBase):  # type: ignore[misc]
    _requires_connection = False
    # So that `run` is reached and can refuse. Ansible would skip the task, and exit 0.
    _supports_check_mode = True
    argument_spec: dict[str, Any] = {"run": {"type": "raw", "required": True}}  # noqa: RUF012

    def perform(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        _, arguments = self.validate_argument_spec(self.argument_spec)
        try:
            if self._task.check_mode:
                raise LabError(
                    "--check would run no cycle, and so give no verdict. Leave it out, or check "
                    "the bug file with `crashloop check`."
                )
            return {"changed": False, **self.perform(arguments, task_vars or {})}
        except LabError as error:
            return {"failed": True, "msg": harmless(str(error))}
        except OSError as error:
            return {"failed": True, "msg": harmless(explained(error))}

    @staticmethod
    def runs(arguments: dict[str, Any]) -> list[RunFolder]:
        given = arguments["run"]
        if not given:
            raise LabError("`run` is empty. Give the folders that the role plan has made.")
        return [RunFolder(str(path)) for path in (given if isinstance(given, list) else [given])]

    def planned_runs(self, arguments: dict[str, Any]) -> list[RunFolder]:
        return [run for run in self.runs(arguments) if not run.refusal.exists()]

    def sites(self, run: RunFolder, variables: dict[str, Any], own: dict[str, Any]) -> Sites:
        """`own` is what the role lab_host found on the controller; the others' is with them."""
        hosts, everyone = run.plan().hosts, variables["hostvars"]
        checked = {}
        for host in hosts:
            found = dict(everyone[host.name].get("lab_host_result", {}))
            found = found or (own if host.name == variables["inventory_hostname"] else {})
            if found.get("failed") or found.get("unreachable"):
                found = {"problem": f"{host.name} could not be checked: {found.get('msg')}"}
            checked[host.name] = found
        return Sites(hosts, checked, self.say)

    @staticmethod
    def say(text: str) -> None:
        Display().display(harmless(text))
