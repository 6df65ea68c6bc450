"""Files named by a hash of what they are made from. Runs share them, and none is ever partial."""

import fcntl
import hashlib
import json
import tempfile
from collections.abc import Callable
from pathlib import Path

from .. import paths


def entry(kind: str, ingredients: object, name: str) -> Path:
    """Where the file `name`, made from `ingredients`, is or would be."""
    digest = hashlib.sha256(json.dumps(ingredients).encode()).hexdigest()[:32]
    return paths.cache() / kind / digest / name


def ensure(path: Path, make: Callable[[Path], object]) -> Path:
    """Unless the entry exists, have `make` write it, in a scratch folder that is its to use."""
    if path.exists():
        return path
    kind = path.parents[1]
    kind.mkdir(parents=True, exist_ok=True)
    with (kind / f".{path.parent.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=kind, prefix=".making-") as scratch:
                made = Path(scratch, path.name)
                make(made)
                path.parent.mkdir(exist_ok=True)
                made.replace(path)
    return path


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
