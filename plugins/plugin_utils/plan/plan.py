"""Everything about a run that is decided before it starts. It is kept as plan.json."""

import os
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...module_utils.errors import LabError
from ...module_utils.host import cache
from .. import credentials, lock, platforms
from ..bugs import catalogue, images
from ..bugs.load import BugFile, load
from ..fleet import spreading
from ..fleet.hosts import Host
from . import again, cells, fingerprint
from .cells import Cell
from .settings import Settings, one_bug
from .spec import loop_spec

FORMAT = 1


@dataclass
class Plan:
    format: int
    bug: str
    title: str | None
    url: str | None
    fidelity: str
    folder: str
    files: list[str]  # the bug file, and those that define platforms
    bug_sha256: str
    variables: dict[str, Any]  # those that a lock repeats
    left_out: list[str]  # what the copies of the bug's folder do not get
    hosts: list[Host]
    seed: int
    cycles: int | None
    budget: float
    confidence: float
    amplify: bool
    replicas: int | None
    keep: bool
    spec: dict[str, Any]
    cells: list[Cell]
    fingerprints: dict[str, str] = field(default_factory=dict)  # of the files in `folder`
    resumed: list[str] | None = None  # the ids of the cells that go on
    # Of compare, bisect and shrink: which it is, and what it is to find out. Their `cells` never
    # run as they are, but are the patterns of their probes.
    study: str | None = None
    question: dict[str, Any] = field(default_factory=dict)

    @property
    def keeps_state(self) -> bool:
        return bool(self.spec["reset"] == "never")


def needs(plans: list[Plan], host: str) -> dict[str, Any]:
    """What their cells need on a lab host: `containers`, and further `tools`."""
    tools, own = (
        set(),
        [c for plan in plans for c in plan.cells if c.host == host and not c.skipped],
    )
    for cell in own:
        source = cell.source or {"debian": None, "repos": []}
        if cell.emulated:
            tools |= {f"qemu-{cell.arch}", "gdb-multiarch"}
        if source["debian"]:
            tools.add("mmdebstrap")
        if cell.pins["rpm"] and any(r["url"].startswith(("/", "file:")) for r in source["repos"]):
            tools.add("createrepo_c")
    containers = any(cell.platform != platforms.HOST for cell in own)
    return {"cells": len(own), "containers": containers, "tools": sorted(tools)}


def make(settings: Settings, hosts: list[Host], reports: Path) -> Plan:
    locked = lock.read(settings.lock) if settings.lock else None
    settings = again.settings(locked, settings) if locked else settings
    found = load(catalogue.find(one_bug(settings)))
    spreading.usable(hosts)
    chosen = cells.choose(found.bug, found.platforms, settings, hosts)
    spreading.spread(chosen, hosts)
    plan = of_cells(found, chosen, settings, hosts, reports)
    if locked:
        again.bind(locked, plan.bug_sha256, chosen, amplify=settings.amplify)
    return plan


def of_cells(
    found: BugFile, chosen: list[Cell], settings: Settings, hosts: list[Host], reports: Path
) -> Plan:
    bug = found.bug
    left_out = [str(reports.resolve()), str(cache.folder().resolve())]
    fingerprints = fingerprint.of_folder(found, left_out)
    if any(cell.platform == platforms.HOST for cell in chosen):
        _refuse_what_would_change_the_host(found)
    return Plan(
        format=FORMAT,
        bug=found.id,
        title=bug.title,
        url=bug.url and credentials.stripped(bug.url),
        fidelity=bug.fidelity,
        folder=str(found.folder),
        files=[str(found.path.resolve()), *map(str, images.files())],
        bug_sha256=cache.sha256(found.path),
        variables=settings.model_dump(include=again.REPEATED, exclude_defaults=True),
        left_out=left_out,
        hosts=hosts,
        seed=secrets.randbelow(2**31) if settings.seed is None else settings.seed,
        cycles=settings.cycles or bug.cycles,
        budget=settings.budget or bug.budget,
        confidence=settings.confidence,
        amplify=settings.amplify,
        replicas=settings.replicas,
        keep=settings.keep,
        spec=loop_spec(bug),
        cells=chosen,
        fingerprints=fingerprints,
    )


def _refuse_what_would_change_the_host(found: BugFile) -> None:
    for name in (name for name, service in found.bug.services.items() if service.unit):
        raise LabError(
            f"{found.path}: on `host`, the `unit` of {name} would be this machine's own service. "
            "Use an image platform, or give its command as `run`."
        )
    for path in found.bug.state:
        inside = path.removeprefix("$CRASHLOOP_DIR/").removeprefix("${CRASHLOOP_DIR}/")
        if os.path.normpath(inside).startswith(("/", "..", "$")):
            raise LabError(
                f"{found.path}: on `host`, restoring the `state` {path} would overwrite this "
                "machine's own files. Keep it in the working folder, or use a container platform."
            )
