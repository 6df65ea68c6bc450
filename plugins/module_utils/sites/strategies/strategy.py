"""What the search asks of a strategy."""

from __future__ import annotations

import abc
import random
from typing import NamedTuple

from ..breakpoints import Breakpoints, Script
from ..pairs import PairTable
from ..trace import Recorder


class Pace(NamedTuple):
    """How long the cycles take that the lab leaves alone. Some may have to wait for a timer."""

    mean: float = 0
    longest: float = 0


class Strategy(abc.ABC):
    """Chooses one cycle's schedule at a time. The search shares its time among the strategies."""

    needs_trace = False  # whether its cycles have to watch the sites of all pairs

    def __init__(self, breakpoints: Breakpoints, table: PairTable, draws: random.Random) -> None:
        self.seconds = 0.0  # that its cycles have taken
        self.cycles = 0
        self._breakpoints = breakpoints
        self._table = table
        self._draws = draws

    @property
    def share(self) -> float:
        """Return its weight in the sharing of time."""
        return 1

    @abc.abstractmethod
    def schedule(self, recorder: Recorder, pace: Pace) -> Script:
        """Return the next cycle's script. The table has a pair, and a cycle takes `pace`."""

    def review(self, *, is_in_time: bool) -> None:  # noqa: B027
        """Take note that the latest schedule has run, with no observation to slow it down.

        It `is_in_time` unless its pauses have used up a time-out of the subject.
        """
