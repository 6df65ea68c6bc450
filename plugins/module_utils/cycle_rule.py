"""How many clean cycles show that a bug is fixed. The runner aims at it and the judge applies it.

Run the control to its k-th match, which takes n cycles, then ask the `pass` cell for
m = 10 n (alpha^(-1/k) - 1) clean ones. n times the control's rate is close to Gamma(k), so a build
with a tenth of that rate stays clean with probability (1 + m/10n)^-k = alpha, whatever the rate is.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from .findings import Rule, accepts
from .journal import Record

WANTED_MATCHES = 10
FEWEST_MATCHES = 3
REDUCTION = 10
DEFAULT_CYCLES = 99


@dataclass
class Tally:
    """The counts of one cell."""

    cycles: int = 0
    failures: int = 0
    matches: int = 0
    seconds: float = 0.0
    uncounted: int = 0
    # The rule's n: the cycles up to the last wanted match, or all of them until that comes.
    sample: int = 0

    def add(self, cycle: Record, match: list[Rule]) -> None:
        self.seconds += cycle["seconds"]
        findings = cycle.get("findings", ())
        if cycle.get("uncounted") and not findings:
            self.uncounted += 1
            return
        self.cycles += 1
        if self.matches < WANTED_MATCHES:
            self.sample = self.cycles
        self.failures += bool(findings)
        self.matches += any(accepts(match, finding) for finding in findings)


def clean_cycles(sample: int, matches: int, confidence: float) -> int:
    """The rule's m."""
    return math.ceil(REDUCTION * sample * (math.pow(1 - confidence, -1 / matches) - 1))


def needed_against(control: Tally, confidence: float) -> int | None:
    """The clean cycles that this control asks for; None if it matched too seldom to tell."""
    if control.matches < FEWEST_MATCHES:
        return None
    return clean_cycles(control.sample, min(control.matches, WANTED_MATCHES), confidence)
