"""Counts events by signature."""

from typing import Any

from ...module_utils.findings import Finding, named
from ...module_utils.readers.event import Event

MOST_FINDINGS = 5000
_MOST_PLACES = 100
_KEYS = ("kind", "signal", "status", "process", "pid", "blame", "title", "signature", "frames")


class Failures:
    def __init__(self) -> None:
        self.unlisted = 0  # failures beyond MOST_FINDINGS distinct ones
        self._by_signature: dict[str, Finding] = {}

    def add(self, event: Event) -> None:
        finding = named(event.facts())
        known = self._by_signature.get(finding["signature"])
        if not known:
            if len(self._by_signature) >= MOST_FINDINGS:
                self.unlisted += 1
                return
            known = self._by_signature[finding["signature"]] = _entry(finding, event)
        if finding["signal"] and not known["signal"]:
            known.update(signal=finding["signal"], title=finding["title"])
        for key in ("process", "pid"):
            known[key] = known[key] or finding[key]
        if finding["process"] not in (None, *known["processes"]):
            known["processes"] = sorted([*known["processes"], finding["process"]])[:_MOST_PLACES]
        known["count"] += 1
        for place in event.places[: _MOST_PLACES - len(known["places"])]:
            known["places"].append({**place._asdict(), "pid": finding["pid"]})

    def findings(self) -> list[Finding]:
        """In the order of the text."""
        return list(self._by_signature.values())


def _entry(finding: Finding, event: Event) -> dict[str, Any]:
    """As in results.json, where a finding's `line` is the log's text too."""
    return {
        **{key: finding[key] for key in _KEYS},
        "site": finding["site"],
        "pending": finding["pending"],
        "message": finding["line"],
        "count": 0,
        "file": event.places[0].file,
        "line": event.places[0].line,
        "processes": [],
        "places": [],
    }
