"""One cycle's findings, and the log lines that go with them."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from ..findings import Finding, Rule, accepts, named, without_numbers
from .logs import Log, Logs, Search

_MOST_OF_A_KIND = 100  # findings of one signature in one cycle
_EXCERPT_LOGS, _EXCERPT_LINES, _LINE_WIDTH = 8, 15, 500


class Place(NamedTuple):
    """Where a cycle is."""

    step: str | None = None
    service: str | None = None
    # "restart" in its stop and its start; "signal" while the loop waits for the effect of one.
    part_of: str | None = None


class Evidence:
    def __init__(self, logs: Logs, fail_on: list[str], ignore: list[Rule]) -> None:
        self.place = Place()
        self.findings: list[Finding] = []
        self.ignored: Counter[str] = Counter()  # by title
        self._logs = logs
        self._ignore = ignore
        self._fail_on = [Search(pattern) for pattern in fail_on]
        self._lines: set[tuple[str, str]] = set()
        self._signatures: Counter[str] = Counter()
        # For each finding, the logs that concern it and the offset where its excerpt ends.
        self._marks: list[dict[Log, int]] = []
        self._unmarked: list[tuple[dict[Log, int], object]] = []
        if fail_on:
            logs.readers.append(self._scan)

    def add(self, facts: Finding, place: Place, owner: object) -> bool:
        """Record a finding of `owner`'s. False means that it is ignored."""
        marks: dict[Log, int] = {}
        self._unmarked.append((marks, owner))
        return self._add(facts, place, marks)

    def _add(self, facts: Finding, place: Place, marks: dict[Log, int]) -> bool:
        finding = named({**facts, **place._asdict()})
        if accepts(self._ignore, finding):
            self.ignored[finding["title"]] += 1
            return False
        self._signatures[finding["signature"]] += 1
        if self._signatures[finding["signature"]] <= _MOST_OF_A_KIND:
            self.findings.append(finding)
            self._marks.append(marks)
        return True

    def _scan(self, log: Log, partial: bool = False) -> None:
        for search in self._fail_on if log.counts else ():
            for found, end in search.matches(log, partial=partial):
                facts: dict[str, Any] = {"kind": "log", "log": log.name}
                facts.update(matched=found[0][:200], line=found.string[:2000])
                key = log.name, without_numbers(facts["line"])
                if key not in self._lines and self._add(facts, self.place, {log: end}):
                    self._lines.add(key)

    def end_step(self, *, last: bool = False) -> None:
        """Read the logs, so that their lines and the excerpts belong to the step that is over."""
        self._logs.read()
        for log in self._logs.all if last else ():
            self._scan(log, partial=True)
        for marks, owner in self._unmarked:
            logs = self._logs.all if owner is None else self._logs.of(owner)
            marks.update((log, log.end) for log in logs if log.end)
        self._unmarked.clear()

    def excerpt(self, index: int) -> str:
        parts = []
        for log, end in list(self._marks[index].items())[:_EXCERPT_LOGS]:
            lines = log.tail(end, _EXCERPT_LINES)
            parts += [f"==> {log.name} <==", *(line[:_LINE_WIDTH] for line in lines)]
        return "\n".join(parts)

    def save_logs(self, folder: Path) -> list[str]:
        """Write the lines of this cycle, and return the files' names."""
        names: list[str] = []
        for log in (log for log in self._logs.all if log.end):
            name = re.sub(r"[^\w.-]+", "_", log.name, flags=re.ASCII).strip("._")[-200:] or "log"
            if name in names:  # a rotated log, or two paths that look alike
                name += f".{len(names)}"
            names.append(name)
            cut = f"[crashloop: the first {log.dropped} bytes are cut]\n" if log.dropped else ""
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(cut.encode() + log.text)
        return names
