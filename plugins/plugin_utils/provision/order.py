"""Gets each cell its image and programs, and writes the runner's order. An error costs one cell."""

import os
import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ...module_utils import journal
from ...module_utils.errors import LabError
from ...module_utils.host import image
from ...module_utils.host.podman import Podman
from ...module_utils.loop.canary import own_glibc
from .. import platforms
from ..plan.cells import Cell
from ..run_folder import RunFolder, write_json
from . import glibc
from .compiler import Compiler


class Provisioner:
    def __init__(
        self, run: RunFolder, runtime: str | None, busybox: str | None, say: Callable[[str], None]
    ) -> None:
        self._run = run
        self._plan = run.plan()
        self._runtime = runtime
        self._busybox = busybox
        self._say = say
        self._compiler = Compiler(Path(self._plan.folder), say)

    def provision(self) -> None:
        plan, native = self._plan, platforms.native_arch()
        cells = [cell for cell in plan.cells if not cell.skipped]
        names = {cell.platform for cell in cells if cell.arch == native} - {platforms.HOST}
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            images = {name: pool.submit(self._image, name, native).result for name in sorted(names)}
            tasks = [pool.submit(self._cell, cell, images.get(cell.platform)) for cell in cells]
        ready = []
        for cell, task in zip(cells, tasks, strict=True):
            try:
                ready.append(task.result())
            except (LabError, OSError) as error:
                journal.record_error(self._run.cell(cell), str(error))
        limits = {"cycles": plan.cycles, "budget": plan.budget, "confidence": plan.confidence}
        write_json(self._run.order, {**limits, "cells": ready})

    def _image(self, platform: str, arch: str) -> str:
        if not self._busybox:
            raise LabError(
                "The lab host was not checked. Run the role crashloop.lab.lab_host first."
            )
        archive = glibc.archive(platform, arch, self._say)
        return image.ensure(Podman(self._runtime), platform, archive, Path(self._busybox))

    def _cell(self, cell: Cell, get_image: Callable[[], str] | None) -> dict[str, Any]:
        plan, native = self._plan, platforms.native_arch()
        if cell.arch != native:
            raise LabError(
                f"This release cannot emulate {cell.arch} on {native}. "
                f"Run the lab on {cell.arch}, or add `-e arches={native}`."
            )
        build = self._compiler.build
        version = cell.glibc or own_glibc()
        return {
            "id": cell.id,
            "name": f"crashloop-{secrets.token_hex(6)}",  # of its container or scratch folder
            "expect": cell.expect,
            "controls": cell.controls,
            "match": cell.match,
            "image": get_image() if get_image else None,
            "runtime": self._runtime,
            "glibc": cell.glibc,
            "programs": {n: str(build(n, cell.compile, cell.arch, version)) for n in cell.compile},
            "spec": {**plan.spec, "env": cell.env},
            "bug_folder": plan.folder,
            "left_out": plan.left_out,
            "folder": str(self._run.cell(cell)),
            "seed": plan.seed,
            "budget": plan.budget,
            "keep": plan.keep,
        }
