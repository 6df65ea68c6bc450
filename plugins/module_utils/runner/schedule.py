"""Decides whose turn it is among the cells of a group: controls and the cells judged against them.

They never run at once. Controls take one short batch each, then the `pass` cells catch up with
what the cycle rule would ask for so far, so that all of them meet the same load.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..cycle_rule import DEFAULT_CYCLES, WANTED_MATCHES, Tally, clean_cycles, needed_against


@dataclass(eq=False)
class Entry:
    """What the schedule knows of a cell."""

    expects_failure: bool
    controls: list[Entry] = field(default_factory=list)
    is_control: bool = False
    tally: Tally = field(default_factory=Tally)
    broken: bool = False


@dataclass
class Schedule:
    entries: list[Entry]
    cycles: int | None
    budget: float
    confidence: float

    def turns(self) -> Iterator[tuple[Entry, int | None]]:
        """Yield a cell, and the count of cycles not to pass. The caller updates the entry."""
        failing = [entry for entry in self.entries if entry.expects_failure]
        passing = [entry for entry in self.entries if not entry.expects_failure]
        while True:
            due = [entry for entry in failing if self._goes_on(entry)]
            for entry in due:
                yield entry, self._enough(entry)
            while behind := [entry for entry in passing if self._is_behind(entry)]:
                for entry in behind:
                    yield entry, self._target(entry)
            if not due:
                return

    def _may_run(self, entry: Entry) -> bool:
        return not entry.broken and entry.tally.seconds < self.budget

    def _enough(self, entry: Entry) -> int | None:
        """The cycles at which a `fail` cell ends, or None while that depends on more matches."""
        if entry.tally.matches >= WANTED_MATCHES:
            return self.cycles or 0
        if entry.tally.matches and not entry.is_control:
            return self.cycles or DEFAULT_CYCLES
        return None

    def _goes_on(self, entry: Entry) -> bool:
        enough = self._enough(entry)
        return self._may_run(entry) and (enough is None or entry.tally.cycles < enough)

    def _is_behind(self, entry: Entry) -> bool:
        return self._may_run(entry) and entry.tally.cycles < self._target(entry)

    def _target(self, entry: Entry) -> int:
        if not entry.controls:
            return self.cycles or DEFAULT_CYCLES
        if entry.tally.matches:
            return self.cycles or 0
        return max(self._against(control) for control in entry.controls)

    def _against(self, control: Entry) -> int:
        tally, asked = control.tally, self.cycles or 0
        if self._goes_on(control):
            share = clean_cycles(tally.sample, WANTED_MATCHES, self.confidence)
            # A control that has never matched may never do so. Do not run far ahead of it.
            share = share if tally.matches else min(share, DEFAULT_CYCLES)
            return max(share, min(asked, tally.cycles))
        needed = None if control.broken else needed_against(tally, self.confidence)
        # With no use for the control, the cell may still have findings to show.
        return (asked or DEFAULT_CYCLES) if needed is None else max(needed, asked)
