"""Shows how the cells are getting on: redrawn in a terminal, and line by line anywhere else."""

import shutil
import threading
import time
from collections.abc import Callable

from ..reports.text import aligned, harmless
from .standing import Standing

_REDRAW_SECONDS = 0.5
_FIRST_LINES_SECONDS, _MOST_LINES_SECONDS = 10, 120  # the gap between plain lines doubles


class Progress:
    def __init__(self, cells: list[Standing], write: Callable[[str], None], *, live: bool) -> None:
        self._open = cells
        self._count = len(cells)
        self._write = write
        self._live = live
        self._drawn = 0
        self._gap, self._next_lines = _FIRST_LINES_SECONDS, time.monotonic() + _FIRST_LINES_SECONDS
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join(10 * _REDRAW_SECONDS)  # a signal may have come while this one was writing

    def _run(self) -> None:
        while not self._stopped.wait(_REDRAW_SECONDS):
            self._show(is_last=False)
        self._show(is_last=True)

    def _show(self, *, is_last: bool) -> None:
        for cell in self._open:
            cell.read()
        over = [cell for cell in self._open if cell.is_over]
        self._open = [cell for cell in self._open if not cell.is_over]
        running = [cell for cell in self._open if cell.is_running and not is_last]
        text = (
            self._redrawn(running, is_last)
            if self._live
            else self._plain([*over, *self._due(running)])
        )
        if text:
            self._write(text)

    def _due(self, running: list[Standing]) -> list[Standing]:
        if time.monotonic() < self._next_lines:
            return []
        self._gap = min(2 * self._gap, _MOST_LINES_SECONDS)
        self._next_lines = time.monotonic() + self._gap
        return running

    @staticmethod
    def _plain(cells: list[Standing]) -> str:
        return "".join(f"{harmless(cell.name)}: {cell.words()}\n" for cell in cells)

    def _redrawn(self, running: list[Standing], is_last: bool) -> str:
        """No line may wrap or scroll away, or it could not be taken back."""
        columns, rows = shutil.get_terminal_size()
        done, shown = self._count - len(self._open), running[: max(1, rows - 3)]
        lines = aligned([(ascii(cell.name)[1:-1], cell.words()) for cell in shown]) if shown else []
        lines += [f"{done} of {self._count} cells done, {len(running)} running"] * (not is_last)
        back = f"\r\x1b[{self._drawn}A\x1b[J" if self._drawn else ""
        self._drawn = len(lines)
        return back + "".join(f"{line[-(columns - 1) :]}\n" for line in lines)
