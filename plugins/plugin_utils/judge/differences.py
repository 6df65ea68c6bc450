"""What each `pass` build has that its controls have not: packages, programs and variables."""

import shlex
from typing import Any

from ..compare import versions
from ..plan.cells import Cell
from .history import History


def of_cells(by_id: dict[str, tuple[Cell, History]]) -> list[dict[str, Any]]:
    """One entry for each pair of builds and its changes, with the places that have those."""
    alike: dict[tuple[Any, ...], list[str]] = {}
    for cell, history in by_id.values():
        for control, of_control in (by_id[name] for name in cell.controls):
            if not (history.provisioned and of_control.provisioned):
                continue
            failing, fixed = _contents(control, of_control), _contents(cell, history)
            changes = tuple(
                (*key, failing.get(key), fixed.get(key))
                for key in sorted({*failing, *fixed})
                if failing.get(key) != fixed.get(key)
            )
            other = f" on {control.label}" * (control.platform != cell.platform)
            pair = control.build + other, cell.build, changes
            alike.setdefault(pair, []).append(f"{cell.label} {cell.arch}")
    keys = ("kind", "name", "failing", "fixed")
    return [
        {
            "failing": failing_build,
            "fixed": fixed_build,
            "places": places,
            "changes": [dict(zip(keys, change, strict=True)) for change in changes],
        }
        for (failing_build, fixed_build, changes), places in alike.items()
    ]


def _contents(cell: Cell, history: History) -> dict[tuple[str, str], str]:
    contents = {("program", name): shlex.join(words) for name, words in cell.compile.items()}
    contents |= {("env", name): value for name, value in cell.env.items()}
    for kind, packages in (history.provisioned.get("packages") or {}).items():
        for text in packages:
            package = versions.parsed(kind, text)
            key, version = (kind, package.name if package else text), package and package.version
            contents[key] = " ".join(filter(None, [contents.get(key), version or "there"]))
    return contents
