"""Files named by a hash of what they are made from. Runs share them, and none is ever partial."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path


def folder() -> Path:
    if own := os.environ.get("CRASHLOOP_CACHE"):
        return Path(own).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "crashloop"


def entry(kind: str, ingredients: object, name: str) -> Path:
    """Where the file `name`, made from `ingredients`, is or would be."""
    digest = hashlib.sha256(json.dumps(ingredients).encode()).hexdigest()[:32]
    return folder() / kind / digest / name


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """So that of two runs that lack an entry, one makes it and the other waits."""
    path.parents[1].mkdir(parents=True, exist_ok=True)
    with (path.parents[1] / f".{path.parent.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def ensure(path: Path, make: Callable[[Path], object]) -> Path:
    """Unless the entry exists, have `make` write it, in a scratch folder that is its to use."""
    if path.exists():
        return path
    with locked(path):
        if not path.exists():
            prefix = f".making-{path.parent.name}-"
            for unfinished in path.parents[1].glob(f"{prefix}*"):  # of a run that was killed
                shutil.rmtree(unfinished, ignore_errors=True)
            with tempfile.TemporaryDirectory(dir=path.parents[1], prefix=prefix) as scratch:
                made = Path(scratch, path.name)
                make(made)
                path.parent.mkdir(exist_ok=True)
                made.replace(path)
    return path


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()
