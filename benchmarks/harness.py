"""What the benchmarks share: the lab's stages without Ansible, and a container without the lab."""

import contextlib
import secrets
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ansible_collections.crashloop.lab.plugins.module_utils import journal
from ansible_collections.crashloop.lab.plugins.module_utils.host import cache
from ansible_collections.crashloop.lab.plugins.module_utils.host.podman import Podman
from ansible_collections.crashloop.lab.plugins.module_utils.host.survey import survey
from ansible_collections.crashloop.lab.plugins.plugin_utils.fleet.hosts import Host
from ansible_collections.crashloop.lab.plugins.plugin_utils.fleet.sites import Sites
from ansible_collections.crashloop.lab.plugins.plugin_utils.plan import plan, settings
from ansible_collections.crashloop.lab.plugins.plugin_utils.provision.order import Provisioner
from ansible_collections.crashloop.lab.plugins.plugin_utils.reports import files
from ansible_collections.crashloop.lab.plugins.plugin_utils.run_folder import RunFolder

HERE = Path(__file__).resolve().parent

Facts = dict[str, Any]


class Run:
    """A run that is provisioned. The lab host must have run a playbook of the lab's before."""

    def __init__(self, reports: Path, variables: Facts) -> None:
        host = survey(cache.folder(), may_download=True)
        made = plan.make(settings.parse(variables), [Host.controller()], reports)
        self._sites = Sites(made.hosts, {"localhost": vars(host)}, lambda _: None)
        self.folder = RunFolder.create(reports, made)
        Provisioner(self.folder, self._sites, lambda _: None).provision()
        self.order: Facts = self.folder.read_order()

    def loop(self) -> None:
        if breakdown := self._sites.loop(self.order):
            raise SystemExit(breakdown)

    def cells(self) -> list[Facts]:
        cells: list[Facts] = files.write(self.folder)["cells"]
        for cell in (cell for cell in cells if cell["outcome"] == "error"):
            raise SystemExit(cell["message"])
        return cells

    def cycles(self) -> Iterator[Facts]:
        """Of its first cell."""
        records = journal.read(Path(self.order["cells"][0]["folder"]))
        return (record for record in records if record["type"] == "cycle")


@contextlib.contextmanager
def provisioned(**variables: object) -> Iterator[Run]:
    with tempfile.TemporaryDirectory() as reports:
        yield Run(Path(reports), variables)


class Bare:
    """A container like a cell's, which nothing watches."""

    def __init__(self, cell: Facts, shared: Path, name: str) -> None:
        self.shared = shared  # its /crashloop/out
        self.name = name
        self.podman = Podman(cell["runtime"])
        self._user = cell["spec"]["user"] or "0"

    def command(self, script: str, *arguments: object) -> list[str]:
        options = [f"--user={self._user}", "--workdir=/crashloop/work", self.name]
        return self.podman.command("exec", *options, "sh", "-c", script, "sh", *map(str, arguments))

    def run(self, script: str, *arguments: object) -> str:
        command = self.command(script, *arguments)
        return subprocess.check_output(command, text=True, stdin=subprocess.DEVNULL)


@contextlib.contextmanager
def bare(cell: Facts) -> Iterator[Bare]:
    with tempfile.TemporaryDirectory() as shared:
        Path(shared).chmod(0o777)
        made = Bare(cell, Path(shared), f"crashloop-{secrets.token_hex(6)}")
        own = {"CRASHLOOP_DIR": "/crashloop/work", "CRASHLOOP_BIN": "/crashloop/bin"}
        env = {**own, "PATH": f"/crashloop/bin:{cell['machine']['path']}"}
        for name, value in cell["spec"]["env"].items():
            env[name] = value.replace("$CRASHLOOP_DIR", own["CRASHLOOP_DIR"])
        mounts = {f"/crashloop/bin/{name}": path for name, path in cell["programs"].items()}
        mounts |= {"/crashloop/bug": cell["bug_folder"], **cell["machine"]["mounts"]}
        options = [f"--volume={source}:{place}:ro" for place, source in mounts.items()]
        options += [f"--volume={shared}:/crashloop/out", "--security-opt=label=disable"]
        options += [f"--env={name}={value}" for name, value in env.items()]
        first = [cell["image"], "/bin/sh", "-c", "(read never); exit"]
        made.podman.run("--detach", "--interactive", f"--name={made.name}", *options, *first)
        try:
            copy = "cp -r /crashloop/bug /crashloop/work && chmod 777 /crashloop/work"
            made.podman.call("exec", made.name, "sh", "-c", copy)
            yield made
        finally:
            made.podman.remove(made.name)
