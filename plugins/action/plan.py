"""Plans a run. modules/plan.py has the documentation."""

from pathlib import Path
from typing import Any

from ansible.utils.vars import load_extra_vars

from ..module_utils.errors import LabError
from ..module_utils.host import cache
from ..plugin_utils.fleet.hosts import Host
from ..plugin_utils.plan import plan, resume, runs, settings
from ..plugin_utils.run_folder import RunFolder
from ..plugin_utils.stage import Stage


class ActionModule(Stage):
    argument_spec = {  # noqa: RUF012
        "settings": {"type": "dict", "required": True},
        "study": {"type": "str", "choices": ["", *settings.OF_STUDIES], "default": ""},
    }

    def perform(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        try:
            given, made = self._plan(arguments["settings"], arguments["study"], variables)
        except LabError as error:
            if not arguments["settings"].get("resume"):
                runs.supersede(arguments["settings"], str(error))
            raise
        plans = [run.plan() for run in made if not run.refusal.exists()]
        needs = {
            host.name: {**plan.needs(plans, host.name), "cache": host.cache or str(cache.folder())}
            for host in (plans[0].hosts if plans else ())
            if host.is_member and not host.problem
        }
        return {
            "run": str(made[0].path),
            "runs": [str(run.path) for run in made],
            "cells": [cell.id for each in plans for cell in each.cells],
            "hosts": {name: need for name, need in needs.items() if need["cells"]},
            "fleet": bool(variables["groups"].get("lab")),
            "install": given.install,
        }

    def _plan(
        self, values: dict[str, Any], study: str, variables: dict[str, Any]
    ) -> tuple[settings.Settings, list[RunFolder]]:
        settings.refuse_near_misses(load_extra_vars(self._loader), variables, study)
        given = settings.parse(settings.own(values, study))
        reports = Path(given.reports).expanduser().absolute()
        everyone = variables["hostvars"]
        reached = {
            str(name): everyone[name]["fleet_result"]
            for name in variables["groups"]["all"]
            if "host" in everyone[name].get("fleet_result", ())
        }
        own, lab = str(variables["inventory_hostname"]), variables["groups"].get("lab")
        hosts = _hosts(reached, own, lab)
        if given.resume:
            return given, [resume.reopen(given, hosts, reports)]
        if not study:
            return given, runs.create(given, reports, lambda one: plan.make(one, hosts, reports))
        from ..plugin_utils.study import questions  # noqa: PLC0415 - repro has no use for it

        machines = {name: dict(r["machine"]) for name, r in reached.items() if r["machine"]}
        pattern = variables.get("machines") or variables.get("crashloop_machines")
        if study == "compare" and not machines and pattern not in (None, "all", "!all"):
            raise LabError(f"Variable `machines`: `{pattern}` names no host. Check it, and -i.")
        planned = questions.make(study, given, hosts, machines, reports)
        return given, [RunFolder.create(reports, planned)]


def _hosts(reached: dict[str, Any], own: str, lab: list[str] | None) -> list[Host]:
    hosts = [Host(**result["host"]) for result in reached.values()]
    if not lab:
        return [Host.controller(own), *(host for host in hosts if host.name != own)]
    if not any(host.is_member for host in hosts):
        raise LabError(
            f"No host of the group `lab` was looked at ({', '.join(lab[:10])}). Let --limit "
            "include one; in your own playbook, run the role crashloop.lab.fleet on them first."
        )
    return hosts
