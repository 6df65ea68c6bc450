"""A cell's append-only record: one JSON object a line. docs/reports.md has the format."""

from __future__ import annotations

import contextlib
import json
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .errors import LabError

FORMAT = 1
FILE_NAME = "journal.jsonl"

Record = dict[str, Any]

_RESUME = {"type": "resume"}


class Journal:
    """Appends to the journal in a cell's folder. One write a record keeps replicas' lines whole."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._file = (folder / FILE_NAME).open("ab", buffering=0)
        if self._file.tell() == 0:
            self.append({"type": "journal", "format": FORMAT})

    def append(self, record: Record) -> None:
        line = json.dumps(record).encode() + b"\n"
        while line:  # a full disk takes a part, and refuses the rest
            line = line[self._file.write(line) :]

    def close(self) -> None:
        self._file.close()


def record(folder: Path, entry: Record) -> None:
    journal = Journal(folder)
    journal.append(entry)
    journal.close()


def record_error(folder: Path, message: str) -> None:
    """Record that the cell could not be run."""
    record(folder, {"type": "error", "message": message})


def resume(folder: Path) -> None:
    """Record that the cell goes on, on a line of its own even if the last one is torn."""
    with contextlib.suppress(OSError), (folder / FILE_NAME).open("r+b") as file:
        file.seek(-1, os.SEEK_END)
        if file.read() != b"\n":
            file.write(b"\n")
    record(folder, _RESUME)


def is_finished(folder: Path) -> bool:
    kinds: Counter[str] = Counter()
    for entry in read(folder):
        count(kinds, entry)
    return has_ended(kinds)


def count(kinds: Counter[str], entry: Record) -> None:
    """Count the records by type, from the latest `resume` on."""
    if entry["type"] == "resume":
        kinds.clear()
    kinds[entry["type"]] += 1


def has_ended(kinds: Counter[str]) -> bool:
    """By the counts of its records' types. Each container has a `start` and an `end`."""
    return kinds["end"] >= max(1, kinds["start"])


def read(folder: Path) -> Iterator[Record]:
    """Yield a journal's records. A line that is none reads as `torn` or as `damaged`.

    A torn one is the last that was written before an interruption, and shows no sign of a finding.
    """
    path = folder / FILE_NAME
    if not path.exists():
        return
    broken: tuple[int, bytes] | None = None
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            record = _parsed(line)
            if broken:
                yield _of_broken(*broken, is_last=record == _RESUME)
            broken = None if record else (number, line)
            if record and record["type"] == "journal" and record["format"] > FORMAT:
                raise LabError(f"{path} has format {record['format']}. Upgrade crashloop.")
            if record:
                yield record
    if broken:
        yield _of_broken(*broken, is_last=not broken[1].endswith(b"\n"))


def _parsed(line: bytes) -> Record | None:
    try:
        record = json.loads(line)
    except ValueError:
        return None
    return record if isinstance(record, dict) and "type" in record else None


def _of_broken(number: int, line: bytes, *, is_last: bool) -> Record:
    is_harmless = is_last and b'"cut' not in line and b'"find' not in line
    return {"type": "torn" if is_harmless else "damaged", "line": number}
