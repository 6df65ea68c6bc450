"""A record of each container and scratch folder that the lab has made, on the lab host.

Whoever made one holds a lock on its record until it is removed. The kernel frees the lock of a
process that is killed, so a record without one names a leftover, and never a part of another run.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import LabError
from ..userland import snapshot
from ..userland.root import Root
from . import cache
from .podman import Podman

# `container` with its `runtime`, or `folder`; the `cell` folder that it serves; and `kept`.
Facts = dict[str, Any]


def _folder() -> Path:
    return cache.folder() / "claims" / os.uname().nodename  # a home folder may be shared


class Claim:
    def __init__(self, name: str, facts: Facts) -> None:
        self.path = _folder() / name
        self._facts = facts
        self.path.parent.mkdir(parents=True, exist_ok=True)
        new = self.path.with_name(f".{name}")
        self._file = new.open("w")
        fcntl.flock(self._file, fcntl.LOCK_EX)
        print(json.dumps(facts), file=self._file, flush=True)
        new.replace(self.path)

    def release(self, *, is_gone: bool = True) -> None:
        """If what it names may not be gone, remove that first."""
        with self._file:
            if not is_gone:
                _remove(self._facts)
            if not is_gone or not _read(self.path).get("kept"):
                self.path.unlink(missing_ok=True)


def keep(path: str) -> None:
    """It is to stay for a look, until clean.yml."""
    with open(path, "a") as file:
        print(json.dumps({"kept": True}), file=file)


def _read(path: Path) -> Facts:
    facts: Facts = {}
    with contextlib.suppress(OSError, ValueError):
        for line in path.read_text().splitlines():
            facts.update(json.loads(line))
    return facts


def _all() -> Iterator[tuple[Path, Facts, bool]]:
    """With whether each is in use. One that is not stays locked until the next is asked for."""
    for path in sorted(_folder().glob("[!.]*")):
        with contextlib.suppress(FileNotFoundError), path.open("r+") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                yield path, _read(path), True
            else:
                yield path, _read(path), False


def in_use() -> list[Facts]:
    return [facts for _, facts, is_used in _all() if is_used]


def sweep(*, kept_too: bool = False, pretend: bool = False) -> tuple[list[str], list[str]]:
    """Remove the leftovers. Return their names, and the reasons why some had to stay."""
    removed, problems = [], []
    for path, facts, is_used in _all():
        if is_used or not facts or (facts.get("kept") and not kept_too):
            continue
        try:
            if not pretend:
                _remove(facts)
                path.unlink(missing_ok=True)
            removed.append(facts.get("container") or facts["folder"])
        except (LabError, OSError) as error:
            problems.append(f"{path.name}: {error}")
    return removed, problems


def _remove(facts: Facts) -> None:
    if "container" in facts:
        Podman(facts["runtime"]).remove(facts["container"])
    else:
        remove_folder(facts["folder"])


def remove_folder(path: str) -> None:
    """Whatever modes and links a subject has left in it."""
    with (
        contextlib.suppress(FileNotFoundError),
        contextlib.closing(Root("/")) as root,
        root.locate(os.path.dirname(path)) as (folder, name),
    ):
        parent = os.open(name, os.O_RDONLY | os.O_DIRECTORY, dir_fd=folder)
        try:
            snapshot.remove(parent, os.path.basename(path))
        finally:
            os.close(parent)
