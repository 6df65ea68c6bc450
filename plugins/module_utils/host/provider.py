"""What provisioning asks of a lab host. Arguments and answers are JSON, as they may go over SSH."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..errors import LabError
from ..packages import survey
from ..packages.source import Repo, Wanted
from . import cache, debian, emulation, image, layers, pulling, workshop
from .machine import Machine
from .podman import Podman, is_rootless
from .workshop import Console

Json = dict[str, Any]


class Provider:
    def __init__(self, runtime: str | None, say: Callable[[str], None]) -> None:
        self._podman = Podman(runtime)
        self._say = say

    def traits(self) -> Json:
        is_v2 = os.path.exists("/sys/fs/cgroup/cgroup.controllers")
        return {"rootless": is_rootless(), "cgroup_v2": is_v2}

    def own_userland(self) -> Json:
        """The facts of the platform `host`, with the names of $CONDA_PREFIX's package records."""
        console, prefix = Console(), os.environ.get("CONDA_PREFIX")
        records = [path.name for path in Path(prefix).glob("conda-meta/*")] if prefix else []
        facts = survey.facts(console, console.sh(survey.SCRIPT).output)
        return {**facts, "glibc": _own_glibc(), "conda": records}

    def check_own(self, kind: str, pins: list[str], files: list[str], advice: str) -> list[str]:
        """Return the pins, with those of the files."""
        source = survey.SOURCES[kind](Console())
        pins = [*pins, *map(source.pin_of, files)]
        source.check(pins, advice)
        return pins

    def require_emulator(self, arch: str) -> None:
        emulation.require(arch)

    def built_in(self, platform: str, glibc: str, busybox: str) -> str:
        with cache.locked(cache.entry("images", [platform, glibc], "image")):
            return image.ensure(self._podman, platform, Path(glibc), Path(busybox))

    def pulled(self, machine: Json, name: str, suite: str | None, digest: str | None) -> Json:
        """A platform that is an image: its `machine`, its `facts` and its `origin`."""
        podman, made = self._podman, Machine(**machine)
        if suite:
            with cache.locked(cache.entry("images", [suite, made.arch], "image")):
                name = debian.ensure(podman, suite, made.arch, self._say, emulated=made.emulated)
        is_local = name.startswith("localhost/")
        found = pulling.ensure(podman, name if is_local else digest or name, made.arch, self._say)
        made.image, made.path = found.id, found.path
        digest = digest if digest and not is_local else found.digest_of(name)
        origin = {"image": name, "digest": digest}
        return {**_as_json(layers.surveyed(podman, made)), "origin": origin}

    def with_pins(self, below: Json, kind: str, wanted: Json, handed: Json) -> Json:
        repos = [Repo(**repo) for repo in wanted["repos"]]
        asked = kind, Wanted(**{**wanted, "repos": repos}), layers.Handed(**handed)
        layer = layers.Layer(Machine(**below["machine"]), below["facts"])
        return _as_json(layers.with_pins(self._podman, layer, *asked, self._say))

    def ask(self, machine: Json | None, script: str) -> str:
        """What a script prints in a container of that machine, or with None on the lab host."""
        if machine:
            with workshop.opened(self._podman, Machine(**machine)) as shop:
                done = shop.sh(script)
        else:
            done = Console().sh(script)
        if done.status:
            raise LabError(f"The platform could not be looked at: {done.complaint()}")
        return done.output


def _as_json(layer: layers.Layer) -> Json:
    return {"machine": dataclasses.asdict(layer.machine), "facts": layer.facts}


def _own_glibc() -> str | None:
    try:
        return (os.confstr("CS_GNU_LIBC_VERSION") or "").partition(" ")[2] or None
    except (OSError, ValueError):
        return None
