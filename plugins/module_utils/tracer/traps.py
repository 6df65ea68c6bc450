"""What the tracer tells whoever puts breakpoints into the subject."""

from __future__ import annotations

import math
from collections.abc import Callable

from .processes import Process


class TrapHandler:
    """A handler with no breakpoints. The thread concerned stands still during each call."""

    is_active = False  # whether the methods other than `trapped` are to be called
    observed = 0  # counts the hits of breakpoints that are only there to observe
    has_overrun = False  # a step of this cycle, which therefore went on without breakpoints
    step_seconds = math.inf  # after which a step of this cycle is given up, whatever its time-out

    def executed(self, process: Process, former_name: str) -> None:
        """Take note that a process of the subject has executed a program, which has yet to run."""

    def started(self, process: Process, tid: int) -> None:
        """Take note that a new thread or process of the subject is about to run."""

    def created(self, process: Process, creator: int, tid: int) -> None:
        """Take note of which thread has made a thread or process. That may be running already."""

    def signalled(self, process: Process, tid: int, number: int) -> None:
        """Take note of a signal that the thread is about to get."""

    def ended(self, process: Process) -> None:
        """Take note that the process has ended, and has its `returncode`."""

    def trapped(self, process: Process, tid: int) -> float | None:  # noqa: ARG002
        """Return how long to hold a thread whose SIGTRAP was a breakpoint, or else None."""
        return None

    def depart(self, tid: int, step: Callable[[int], bool]) -> bool:  # noqa: ARG002
        """Take a thread that is to go on past its breakpoint, if it stands at one.

        `step` runs one instruction. Return False if that failed, as the thread has a new stop.
        """
        return True

    def faulted(self, process: Process) -> None:
        """Take note that the process has a fault. All its threads stand still."""

    def run_timers(self) -> float | None:
        """Do what is due, and return the seconds until more is."""
        return None

    def begin_step(self, verb: str | None) -> None:
        """Take note that the cycle begins a step."""

    def withdraw(self) -> None:
        """Take all breakpoints out, as a step has overrun or the cycle is ending."""

    def before_signal(self, process: Process) -> float:  # noqa: ARG002
        """Return how long to wait for `is_ready_for_signal` before a step signals the process."""
        return 0

    def at_signal(self) -> None:
        """Take note that the wait of `before_signal` is over."""

    @property
    def outwaits_commands(self) -> bool:
        """Return whether this step has had a hold that may make its command give up."""
        return False

    @property
    def is_ready_for_signal(self) -> bool:
        return True
