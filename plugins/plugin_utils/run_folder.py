"""The folder of one run: reports/<bug>/<run>/. The stages hand over to each other through it."""

import contextlib
import dataclasses
import fcntl
import glob
import json
import os
import secrets
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from ..module_utils.errors import LabError
from ..module_utils.host import claims
from .fleet.hosts import Host
from .paths import write_whole
from .plan.cells import Cell
from .plan.plan import FORMAT, Plan


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._plan = self.path / "plan.json"
        self.refusal = self.path / "refusal.json"  # in place of a plan: the bug, and the reason
        self.results = self.path / "results.json"
        self.junit = self.path / "junit"
        # The runner's input: the images and programs that provisioning chose.
        self.order = self.path / "order.json"
        # Of a study: the cells that it has run so far, and at last what it has found out.
        self.probes = self.path / "probes.json"
        self.answer = self.path / "answer.json"

    @staticmethod
    def of_bug(reports: Path, bug: str) -> Path:
        return reports / (bug.replace("/", "_").lstrip(".") or "bug")

    @classmethod
    def create(cls, reports: Path, plan: Plan) -> "RunFolder":
        def fill(run: RunFolder) -> None:
            plan.left_out.append(str(run.path.resolve()))
            run.save(plan)

        return cls.begin(reports, plan.bug, fill)

    @classmethod
    def begin(cls, reports: Path, bug: str, fill: Callable[["RunFolder"], None]) -> "RunFolder":
        name = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{secrets.token_hex(3)}"
        run = cls(cls.of_bug(reports, bug) / name)
        latest, link = run.path.with_name("latest"), run.path.with_name(f".latest-{name}")
        try:
            fill(run)
            link.symlink_to(name)
            link.replace(latest)
        except OSError as error:
            with contextlib.suppress(OSError):  # on a full disk this still works
                latest.unlink()
            raise LabError(
                f"Reports cannot be written to {run.path.parent}: {error.strerror}. "
                "Choose another folder with `-e reports=PATH`."
            ) from None
        return run

    @classmethod
    def find(cls, given: str, reports: Path) -> "RunFolder":
        """By its path, by its bug's id for the latest, or by its own name."""
        path = Path(given).expanduser()
        places = [path, path / "latest", *([path.parent] if path.is_file() else [])]
        if "/" not in given:
            places += [reports / given / "latest", *reports.glob(f"*/{glob.escape(given)}")]
        found = (cls(place.resolve()) for place in places)
        runs = [run for run in found if os.path.exists(run._plan) or os.path.exists(run.refusal)]
        if not runs or (given == "latest" and len(runs) > 1):
            raise LabError(
                f"`{given}` is not the folder of one run. Give one such as reports/596210/latest."
            )
        return runs[0]

    def hold(self) -> IO[bytes]:
        """While the file that this returns is open, the run is in use."""
        file = (self.path / ".lock").open("ab")
        fcntl.flock(file, fcntl.LOCK_SH)
        return file

    def is_in_use(self) -> bool:
        with (self.path / ".lock").open("ab") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return self.has_containers()

    def has_containers(self) -> bool:
        """Or scratch folders, on the controller."""
        cells = (Path(facts.get("cell", "/")).resolve() for facts in claims.in_use())
        return any(cell.is_relative_to(self.path.resolve()) for cell in cells)

    def save(self, plan: Plan) -> None:
        write_json(self._plan, dataclasses.asdict(plan))

    def plan(self) -> Plan:
        if self.refusal.exists():
            raise LabError(f"{self.shown()} was refused, and has run nothing. Start a new run.")
        try:
            data = json.loads(self._plan.read_text(encoding="utf-8"))
        except ValueError:
            raise LabError(f"{self._plan} is damaged. Restore it, or start a new run.") from None
        if data["format"] > FORMAT:
            raise LabError(f"{self._plan} has format {data['format']}. Upgrade crashloop.")
        data["hosts"] = [Host(**host) for host in data["hosts"]]
        return Plan(**{**data, "cells": [Cell(**cell) for cell in data["cells"]]})

    def probed(self) -> list[Cell]:
        listed = json.loads(self.probes.read_text(encoding="utf-8")) if self.probes.exists() else []
        return [Cell(**cell) for cell in listed]

    def read_order(self) -> dict[str, Any]:
        return dict(json.loads(self.order.read_text(encoding="utf-8")))

    def cell(self, cell: Cell) -> Path:
        return self.path / "cells" / cell.id

    def shown(self) -> str:
        """The path as a user in the current folder would type it."""
        relative = os.path.relpath(self.path)
        return str(self.path) if relative.startswith("..") else relative


def write_json(path: Path, data: Any) -> None:
    write_whole(path, json.dumps(data, indent=1) + "\n")
