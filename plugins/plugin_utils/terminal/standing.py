"""How far each cell of a run is, from its journal as that grows."""

import json
from collections import Counter

from ...module_utils import journal
from ...module_utils.conditions import Condition
from ...module_utils.cycle_rule import DEFAULT_CYCLES, clean_cycles
from ...module_utils.ledger import WANTED_MATCHES, Ledger, score
from ..judge.shortfall import duration
from ..plan.cells import Cell
from ..plan.plan import Plan
from ..run_folder import RunFolder


class Standing:
    def __init__(self, run: RunFolder, plan: Plan, cell: Cell, name: str) -> None:
        self.name = name
        self.controls: list[Standing] = []
        self.ledger = Ledger()
        self._plan, self._cell = plan, cell
        self._path = run.cell(cell) / journal.FILE_NAME
        self._offset = 0
        self._kinds = Counter[str]()

    @property
    def is_over(self) -> bool:
        return bool(self._kinds["error"]) or journal.has_ended(self._kinds)

    @property
    def is_running(self) -> bool:
        return bool(self._kinds["start"]) and not self.is_over

    def read(self) -> None:
        try:
            with self._path.open("rb") as file:
                file.seek(self._offset)
                for line in (line for line in file if line.endswith(b"\n")):
                    self._offset += len(line)
                    self._take(json.loads(line))
        except (OSError, ValueError):
            pass  # the reports will say so

    def _take(self, record: journal.Record) -> None:
        journal.count(self._kinds, record)
        if record["type"] == "cycle":
            condition = Condition(**record.get("condition", {}))
            self.ledger.add(
                score(record, self._cell.match), condition, is_search="search" in record
            )

    def words(self) -> str:
        total = self.ledger.total
        if self.is_over:
            state = "error" if self._kinds["error"] else "done"
        else:
            left, cycles = max(0, self._plan.budget - total.seconds), self._cycles_left()
            guess = left if cycles is None else cycles * total.seconds / total.cycles
            seconds = max(1, min(left, guess))
            state = f"{'about' if guess < left else 'at most'} {duration(seconds)} left"
        return f"{total.failures:,}/{total.cycles:,} cycles failed, {state}"

    def _sample(self) -> float | None:
        """The measured cycles that it takes for all the matches that are wanted."""
        tally = self.ledger.under(self.ledger.condition)
        return tally.sample * max(1, WANTED_MATCHES / tally.matches) if tally.matches else None

    def _cycles_left(self) -> float | None:
        plan, ledger = self._plan, self.ledger
        if not ledger.total.cycles:
            return None
        samples = [each._sample() for each in self.controls or [self]]
        if self._cell.expect == "pass" and not self.controls:
            return max(
                0, (plan.cycles or DEFAULT_CYCLES) * (1 + plan.amplify) - ledger.total.cycles
            )
        if not all(samples):
            return None
        wanted = round(max(filter(None, samples)))
        if self.controls:
            wanted = clean_cycles(wanted, WANTED_MATCHES, plan.confidence)
        return max(0, max(wanted, plan.cycles or 0) - ledger.measured_cycles)


def of_runs(runs: list[RunFolder]) -> list[Standing]:
    every: list[Standing] = []
    for run, plan in ((run, run.plan()) for run in runs if not run.refusal.exists()):
        cells = [c for c in plan.cells if not c.skipped and c.id in (plan.resumed or [c.id])]
        bug = f"{plan.bug} " * (len(runs) > 1)
        by_id = {cell.id: Standing(run, plan, cell, bug + cell.id) for cell in cells}
        for cell in cells:
            by_id[cell.id].controls = [by_id[name] for name in cell.controls if name in by_id]
        every += by_id.values()
    return every
