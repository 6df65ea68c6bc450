"""Everything about a run that is decided before it starts. It is kept as plan.json."""

import os
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...module_utils.errors import LabError
from .. import paths, platforms
from ..bugs import catalogue
from ..bugs.load import BugFile, load
from . import cells
from .cells import Cell
from .settings import Settings
from .spec import loop_spec

FORMAT = 1
_MOST_FILES, _MOST_BYTES = 20_000, 2 << 30


@dataclass
class Plan:
    format: int
    bug: str
    title: str | None
    url: str | None
    fidelity: str
    folder: str
    left_out: list[str]  # what the copies of the bug's folder do not get
    host: str
    seed: int
    cycles: int | None
    budget: float
    confidence: float
    keep: bool
    spec: dict[str, Any]
    cells: list[Cell]

    @property
    def needs_containers(self) -> bool:
        return any(cell.platform != platforms.HOST and not cell.skipped for cell in self.cells)


def make(settings: Settings, host: str, reports: Path) -> Plan:
    found = load(catalogue.find(settings.bug))
    bug = found.bug
    chosen = cells.choose(bug, settings, host, platforms.native_arch())
    left_out = [str(reports.resolve()), str(paths.cache().resolve())]
    _refuse_huge_folder(found, left_out)
    if any(cell.platform == platforms.HOST for cell in chosen):
        _refuse_host_state(found)
    return Plan(
        format=FORMAT,
        bug=found.id,
        title=bug.title,
        url=bug.url,
        fidelity=bug.fidelity,
        folder=str(found.folder),
        left_out=left_out,
        host=host,
        seed=secrets.randbelow(2**31) if settings.seed is None else settings.seed,
        cycles=settings.cycles or bug.cycles,
        budget=settings.budget or bug.budget,
        confidence=settings.confidence,
        keep=settings.keep,
        spec=loop_spec(bug),
        cells=chosen,
    )


def _refuse_huge_folder(found: BugFile, left_out: list[str]) -> None:
    count = size = 0
    for folder, folders, files in os.walk(found.folder):
        folders[:] = [n for n in folders if n != ".git" and f"{folder}/{n}" not in left_out]
        count += len(folders) + len(files)
        size += sum(os.lstat(f"{folder}/{name}").st_size for name in files)
        if count > _MOST_FILES or size > _MOST_BYTES:
            raise LabError(
                f"Every cell gets a copy of {found.folder}, which has over {_MOST_FILES:,} files "
                f"or {_MOST_BYTES >> 30} GiB. Move {found.path.name} into a folder of its own."
            )


def _refuse_host_state(found: BugFile) -> None:
    for path in found.bug.state:
        inside = path.removeprefix("$CRASHLOOP_DIR/").removeprefix("${CRASHLOOP_DIR}/")
        if os.path.normpath(inside).startswith(("/", "..", "$")):
            raise LabError(
                f"{found.path}: on `host`, restoring the `state` {path} would overwrite this "
                "machine's own files. Keep it in the working folder, or use a container platform."
            )
