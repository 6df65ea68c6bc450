"""What one cell's journal says, summed up."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.conditions import Condition
from ...module_utils.findings import EXAMPLES, Finding, Rule, accepts
from ...module_utils.journal import Record, count, has_ended
from ...module_utils.ledger import Ledger, score
from ..words import counted

MATCHED, FAILED = 1, 2
_ALWAYS = (
    *("kind", "signal", "status", "process", "blame", "step", "service", "title", "signature"),
    *("frames", "no_stack"),
)
_OF_AN_EXAMPLE = ("during", "process", "pid", "address", "line", "detail", "excerpt", "snapshot")


@dataclass
class History:
    ledger: Ledger = field(default_factory=Ledger)
    findings: list[dict[str, Any]] = field(default_factory=list)  # one for each signature
    ignored: Counter[str] = field(default_factory=Counter)
    provisioned: Record = field(default_factory=dict)
    start: Record = field(default_factory=dict)
    marks: bytearray = field(default_factory=bytearray)  # of each counted cycle; 0 is clean
    last: int = 0  # the highest number of a cycle
    notes: dict[str, None] = field(default_factory=dict)
    error: str | None = None
    kept: str | None = None
    last_uncounted: str | None = None
    malloc_check: bool | None = None  # whether it took effect, in the last cycle that asked for it

    @property
    def title(self) -> str:
        """Of the finding that matters most."""
        return str(self.findings[0]["title"])


def summarise(records: Iterable[Record], match: list[Rule]) -> History:
    history, kinds = History(), Counter[str]()
    damage: str | None = None
    by_signature: dict[str, dict[str, Any]] = {}
    for record in records:
        kind = record["type"]
        if kind == "cycle":
            condition = Condition(**record.get("condition", {}))
            new = score(record, match)
            history.ledger.add(new, condition, is_search="search" in record)
            history.last = max(history.last, new.number)
            if new.counted:
                history.marks.append(MATCHED if new.matched else FAILED if new.failed else 0)
            history.notes.update(dict.fromkeys(record.get("limits", ())))
            history.ignored.update(record.get("ignored", {}))
            history.last_uncounted = record.get("uncounted", history.last_uncounted)
            history.malloc_check = record.get("malloc_check", history.malloc_check)
            _add_findings(by_signature, record, match)
        elif kind == "provisioned":
            history.provisioned = record
        elif kind == "start":
            history.start = record
        elif kind == "error":
            history.error = history.error or record["message"]  # the first is the cause
        elif kind == "kept":
            history.kept = record["name"]
        elif kind == "damaged":  # it may have held a finding, so no `resume` makes up for it
            damage = damage or f"Line {record['line']} of the journal is damaged."
        elif kind == "torn":
            history.notes[f"Line {record['line']} of the journal is torn, and left out."] = None
        elif kind == "resume":
            cause = f", after: {history.error.splitlines()[0]}" if history.error else "."
            history.notes[f"Resumed at {counted(len(history.marks), 'cycle')}{cause}"] = None
            history.error = None
        count(kinds, record)
    history.error = damage or history.error
    if not has_ended(kinds) and not history.error:
        history.error = "The cell did not finish: the run failed, was interrupted, or goes on."
    history.findings = sorted(by_signature.values(), key=lambda f: (not f["matches"], -f["count"]))
    return history


def _add_findings(by_signature: dict[str, Any], cycle: Record, match: list[Rule]) -> None:
    alike: dict[str, list[Finding]] = {}
    for finding in cycle.get("findings", ()):
        alike.setdefault(finding["signature"], []).append(finding)
    for signature, findings in alike.items():
        matching = [finding for finding in findings if accepts(match, finding)]
        # By name, as it is chance which of several processes with one fault comes first.
        first = min(matching or findings, key=lambda finding: finding.get("process") or "")
        summary = by_signature.setdefault(signature, {})
        if not summary or (matching and not summary["matches"]):
            summary.update({key: first.get(key) for key in _ALWAYS})
        processes = {*summary.get("processes", ()), *(f.get("process") for f in findings)}
        cores = (summary.get("core"), *(finding.get("core") for finding in findings))
        summary["processes"] = sorted(filter(None, processes))
        summary["core"] = next(filter(None, cores), None)
        summary["count"] = summary.get("count", 0) + 1
        summary["matches"] = summary.get("matches", 0) + bool(matching)
        examples = summary.setdefault("examples", [])
        if "excerpt" in first and len(examples) < EXAMPLES:
            facts = {key: first.get(key) for key in _OF_AN_EXAMPLE}
            facts["condition"] = Condition(**cycle.get("condition", {})).words()
            examples.append({**{key: cycle[key] for key in ("cycle", "steps", "logs")}, **facts})
