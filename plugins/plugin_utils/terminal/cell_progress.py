"""How far each cell of a run is, from its journal as that grows."""

import contextlib

from ...module_utils.model import journal
from ...module_utils.model.plan import Cell, Plan
from ...module_utils.stats.cell_state import CellState
from ...module_utils.stats.cell_stats import WANTED_MATCHES
from ...module_utils.stats.cycle_rule import DEFAULT_CYCLES, clean_cycles
from ..runs.folder import RunFolder
from ..words import duration


class CellProgress:
    """Follows the journal of one cell, and estimates the time that is left."""

    def __init__(self, run: RunFolder, plan: Plan, cell: Cell, name: str) -> None:
        self.name = name
        self.controls: list[CellProgress] = []
        self._state = CellState(match=cell.match)
        self.stats = self._state.stats
        self._plan, self._cell = plan, cell
        self._journal = journal.Tail(run.cell(cell))

    @property
    def is_over(self) -> bool:
        return bool(self._state.error) or self._state.is_finished

    @property
    def is_running(self) -> bool:
        return self._state.has_started and not self.is_over

    def read(self) -> None:
        with contextlib.suppress(OSError):  # the reports will say so
            for entry in self._journal.read():
                self._state.apply(entry)

    def words(self) -> str:
        total = self.stats.total
        if self.is_over:
            state = "error" if self._state.error else "done"
        else:
            left, cycles = max(0, self._plan.budget - total.seconds), self._cycles_left()
            guess = left
            if cycles is not None:
                guess = cycles * total.seconds / total.cycles + self._search_seconds_left()
            seconds = max(1, min(left, guess))
            state = f"{'about' if guess < left else 'at most'} {duration(seconds)} left"
        return f"{total.failures:,}/{total.cycles:,} cycles failed, {state}"

    def _search_seconds_left(self) -> float:
        """Return the time that a fix's own searches still need, each at its pace so far."""
        searches = (counts for counts in self.stats.measured.values() if counts.attempts)
        return sum((counts.owed or 0) * counts.seconds / counts.attempts for counts in searches)

    def _sample(self) -> float | None:
        """Return the measured cycles that it takes for all the matches that are wanted."""
        counts = self.stats.under(self.stats.condition)
        return counts.sample * max(1, WANTED_MATCHES / counts.matches) if counts.matches else None

    def _cycles_left(self) -> float | None:
        plan, stats = self._plan, self.stats
        if not stats.total.cycles:
            return None
        samples = [cell._sample() for cell in self.controls or [self]]
        if self._cell.expect == "pass" and not self.controls:
            return max(0, (plan.cycles or DEFAULT_CYCLES) * (1 + plan.amplify) - stats.total.cycles)
        if not all(samples):
            return None
        wanted = round(max(filter(None, samples)))
        if self.controls:
            wanted = clean_cycles(wanted, WANTED_MATCHES, plan.confidence)
        return max(0, max(wanted, plan.cycles or 0) - stats.measured_cycles)


def of_runs(runs: list[RunFolder]) -> list[CellProgress]:
    every: list[CellProgress] = []
    for run in runs:
        if run.refusal.exists():
            continue
        plan = run.plan()
        cells = plan.cells_to_run()
        names = {cell.id: f"{plan.bug} {cell.id}" if len(runs) > 1 else cell.id for cell in cells}
        if plan.command:
            names = {cell.id: f"the command on {cell.label}" for cell in cells}
        by_id = {cell.id: CellProgress(run, plan, cell, names[cell.id]) for cell in cells}
        for cell in cells:
            by_id[cell.id].controls = [by_id[name] for name in cell.controls if name in by_id]
        every += by_id.values()
    return every
