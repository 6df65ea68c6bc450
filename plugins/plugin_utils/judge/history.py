"""What the judge needs of a cell's journal, besides the state that the runner keeps too."""

import dataclasses
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import cast

from ...module_utils.model import failing_code
from ...module_utils.model.failing_code import Look, Visit, Visits
from ...module_utils.model.faults import Fault, FaultFields
from ...module_utils.model.findings import EXAMPLES, Finding, MatchRule, accepts
from ...module_utils.model.journal import CycleEntry, Entry, ProvisionedEntry, StartEntry
from ...module_utils.model.results import Example, FindingResult
from ...module_utils.model.sites import SiteReport
from ...module_utils.perturb.condition import Condition
from ...module_utils.perturb.kinds.each_fault import EachFault
from ...module_utils.perturb.kinds.fault import OneFault
from ...module_utils.perturb.kinds.unwatched import Unwatched
from ...module_utils.stats.cell_state import CellState
from ...module_utils.stats.cell_stats import CycleSummary
from ..words import counted
from .profiles import Profiles

MATCHED, FAILED = 1, 2
_ALWAYS = (
    *("kind", "signal", "status", "process", "blame", "step", "service", "title", "signature"),
    *("frames", "no_stack", "node"),
)
_OF_AN_EXAMPLE = (
    *("during", "process", "pid", "address", "line", "detail", "excerpt", "snapshot"),
    "logged_stacks",
)


@dataclass
class History(CellState):
    """A cell's state, with the findings, profiles and notes of its journal."""

    findings: list[FindingResult] = field(default_factory=list)  # this bug's come first
    by_signature: dict[str, FindingResult] = field(default_factory=dict)
    ignored: Counter[str] = field(default_factory=Counter)
    provisioned: ProvisionedEntry = field(default_factory=ProvisionedEntry)
    start: StartEntry = field(default_factory=StartEntry)
    marks: bytearray = field(default_factory=bytearray)  # of each counted cycle; 0 is clean
    # By condition and container: 1 for each counted cycle that matched, and 0 for the others.
    matches_in_turn: dict[Condition, dict[int | None, bytearray]] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)
    why_unusable: str = ""  # the note of the latest cycle that gave a condition up
    kept: str | None = None
    malloc_check: bool | None = None  # whether it took effect, in the last cycle that asked for it
    profiles: Profiles = field(default_factory=Profiles)
    visits: Visits | None = None  # of all its cycles; None if the lab could not watch any
    looks: list[Look] = field(default_factory=list)  # those of single cycles, if it is a control
    sites: SiteReport = field(default_factory=SiteReport)  # the latest of each key
    # By condition: the report of the match that has the most holds, and then the most steps.
    failures_under: dict[Condition, SiteReport] = field(default_factory=dict)
    # By signature: the fault of its first cycle, or None once it has come with no fault.
    faults_before: dict[str, FaultFields | None] = field(default_factory=dict)
    unreadable: dict[str, None] = field(default_factory=dict)  # a sentence for each such log
    unhandled: dict[str, str] = field(default_factory=dict)  # by stop: what happened in its place
    unhandled_marks: dict[int, tuple[str, ...]] = field(default_factory=dict)  # by index in `marks`
    shell_failures: int = 0  # watched cycles whose failure a shell would have seen too
    dying_children: set[str] = field(default_factory=set)  # of commands that succeeded
    watched_signatures: set[str] = field(default_factory=set)
    lost_finding: int | None = None  # the line of the journal that was torn as it was recorded
    damaged_line: int | None = None  # it may have held a finding, so no `resume` makes up for it
    torn_line: int | None = None  # with no sign yet of the full disk or interruption that tore it

    def unhandled_words(self, stops: set[str]) -> str | None:
        return next((words for stop, words in self.unhandled.items() if stop in stops), None)

    def discounted(self, stops: set[str]) -> "History":
        """Return a copy in which no clean cycle counts that left one of `stops` unhandled."""
        lost = {index for index, left in self.unhandled_marks.items() if stops.intersection(left)}
        if not lost:
            return self
        marks = bytearray(mark for index, mark in enumerate(self.marks) if index not in lost)
        stats, why = self.stats.discounted(stops), self.unhandled_words(stops)
        return dataclasses.replace(
            self, stats=stats, marks=marks, unhandled_marks={}, last_uncounted=why
        )

    @property
    def last_match(self) -> int:
        """Return the counted cycles up to its last match, or all of them if none has matched."""
        return self.marks.rfind(MATCHED) + 1 or self.stats.total.cycles

    @property
    def title(self) -> str:
        """Return the title of the finding that matters most."""
        return self.findings[0]["title"]

    def apply(self, entry: Entry) -> None:
        if entry["type"] == "provisioned":
            self.provisioned = entry
        elif entry["type"] == "start":
            self.start = entry
        elif entry["type"] == "end" and "note" in entry:
            self.notes[entry["note"]] = None
        elif entry["type"] == "kept":
            self.kept = entry["name"]
        elif entry["type"] == "damaged":
            self.damaged_line = self.damaged_line or entry["line"]
        elif entry["type"] == "torn":
            self.notes[f"Line {entry['line']} of the journal is torn, and left out."] = None
            self.torn_line = self.torn_line or (None if entry["is_last"] else entry["line"])
            if entry["shows_finding"]:
                self.lost_finding = entry["line"]
        elif entry["type"] == "resume":
            cause = f", after: {self.error.splitlines()[0]}" if self.error else "."
            self.notes[f"Resumed at {counted(len(self.marks), 'cycle')}{cause}"] = None
        if entry["type"] in ("error", "resume"):
            self.torn_line = None
        super().apply(entry)

    def add_cycle(self, cycle: CycleEntry, summary: CycleSummary, condition: Condition) -> None:
        unusable = len(self.stats.unusable)
        super().add_cycle(cycle, summary, condition)
        if len(self.stats.unusable) > unusable:
            self.why_unusable = " ".join(cycle.get("notes", [])[-1:])
        self._add_marks(cycle, summary, condition)
        self._add_findings(cycle, condition)
        self.shell_failures += summary.failed and "shell_would_fail" in cycle
        if summary.counted and summary.container is not None and not condition.has(Unwatched):
            self.profiles.add(cycle, condition)
        self.notes.update(dict.fromkeys([*cycle.get("limits", ()), *cycle.get("notes", ())]))
        self.unreadable.update(dict.fromkeys(cycle.get("unreadable", ())))
        self.ignored.update(cycle.get("ignored", {}))
        # A container's first cycle may lack it, since nothing is known of its programs yet.
        if self.malloc_check is None or summary.container != summary.number:
            self.malloc_check = cycle.get("malloc_check", self.malloc_check)
        if (visits := _visits_of(cycle)) is not None:
            self.visits = failing_code.merged(self.visits or {}, visits)
            if summary.matched or summary.is_clean:
                self.looks.append(Look(visits, summary.matched))
        self.sites.update(report := cycle.get("sites", SiteReport()))
        if _fullness(report) > _fullness(self.failures_under.get(condition, SiteReport())):
            self.failures_under[condition] = report

    def _add_marks(self, cycle: CycleEntry, summary: CycleSummary, condition: Condition) -> None:
        if summary.is_clean and summary.unhandled:
            self.unhandled_marks[len(self.marks)] = summary.unhandled
            self.unhandled.update(cycle["unhandled"])
        if summary.counted:
            self.marks.append(MATCHED if summary.matched else FAILED if summary.failed else 0)
        if summary.counted and not summary.unheld:
            by_container = self.matches_in_turn.setdefault(condition, {})
            by_container.setdefault(summary.container, bytearray()).append(summary.matched)

    def _add_findings(self, cycle: CycleEntry, condition: Condition) -> None:
        alike: dict[str, list[Finding]] = {}
        for finding in cycle.get("findings", ()):
            alike.setdefault(finding["signature"], []).append(finding)
            if "child" in finding and finding["process"] and "shell_would_fail" not in cycle:
                self.dying_children.add(finding["process"])
        if not condition.has(Unwatched):
            self.watched_signatures.update(alike)
        struck = cycle.get("faults", {}).get("struck")
        as_it_ran = condition
        if struck:
            as_it_ran = condition.without(EachFault).plus(OneFault(Fault.from_json(struck)))
        for signature, findings in alike.items():
            self.faults_before[signature] = struck and self.faults_before.get(signature, struck)
            matching = [finding for finding in findings if accepts(self.match, finding)]
            # By name, as it is chance which of several processes with one fault comes first.
            first = min(matching or findings, key=lambda finding: finding.get("process") or "")
            facts = cast(FindingResult, {key: first.get(key) for key in _ALWAYS})
            if signature not in self.by_signature:
                self.by_signature[signature] = facts
                facts.update({"core": None, "location": None, "count": 0, "matches": 0})
                facts.update({"examples": [], "processes": []})
            known = self.by_signature[signature]
            if matching and not known["matches"]:
                known.update(facts)
            processes = {*known["processes"], *(finding.get("process") for finding in findings)}
            cores = (known["core"], *(finding.get("core") for finding in findings))
            known["processes"] = sorted(filter(None, processes))
            known["core"] = next(filter(None, cores), None)
            known["count"] += 1
            known["matches"] += bool(matching)
            if "excerpt" in first and len(known["examples"]) < EXAMPLES:
                example = {key: cycle.get(key) for key in ("cycle", "steps", "logs")}
                example |= {key: first.get(key) for key in _OF_AN_EXAMPLE}
                known["examples"].append(cast(Example, {**example, "condition": as_it_ran.words()}))


def summarise(entries: Iterable[Entry], match: list[MatchRule]) -> History:
    """Return the history of a whole journal. One that is damaged or unfinished has an error."""
    history = History(match=match)
    for entry in entries:
        history.apply(entry)
    if line := history.damaged_line or history.torn_line:
        history.error = f"Line {line} of the journal is damaged."
    if not history.is_finished and not history.error:
        history.error = "The cell did not finish: the run failed, was interrupted, or goes on."
    history.failing_stacks = {s.resolved(history.functions_at) for s in history.failing_stacks}
    findings = history.by_signature.values()
    history.findings = sorted(findings, key=lambda f: (not f["matches"], -f["count"]))
    return history


def _fullness(report: SiteReport) -> tuple[bool, int, int]:
    """Return how much a report tells. Orders name both sides, and so tell more than any holds."""
    orders = report.get("order")
    return bool(orders), len(orders or report.get("held", ())), len(report.get("interleaving", ()))


def _visits_of(cycle: CycleEntry) -> Visits | None:
    if "ran" not in cycle:
        return cycle.get("visits")
    return {
        name: Visit(entered=has_run, inlined=False, calls=[], callees=[], shape=0, surroundings=0)
        for name, has_run in cycle["ran"].items()
    }
