"""Ends a run in good order on Ctrl-C or SIGTERM. Ansible would exit, and call no callback."""

import contextlib
import multiprocessing
import os
import signal
import time
from collections.abc import Callable
from types import FrameType

from ...module_utils.host import claims
from ..run_folder import RunFolder

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_SECONDS = 30
_LOOK_SECONDS = 0.1


def on_signal(wind_up: Callable[[], None]) -> None:
    """Ansible's own handler follows it. A second Ctrl-C cuts it short."""
    before, pid = {number: signal.getsignal(number) for number in _SIGNALS}, os.getpid()

    def handle(number: int, frame: FrameType | None) -> None:
        signal.signal(signal.SIGINT, before[signal.SIGINT])
        if os.getpid() == pid:  # Ansible's workers inherit this
            for other in (signal.SIGTERM, signal.SIGHUP):  # a CI job and `timeout` send several
                signal.signal(other, signal.SIG_IGN)
            with contextlib.suppress(OSError):  # as when the terminal is gone
                wind_up()
        own = before[signal.Signals(number)]
        signal.signal(number, own)
        if callable(own):
            own(number, frame)
        os.kill(os.getpid(), number)

    for number in _SIGNALS:
        if before[number] != signal.SIG_IGN:  # nohup
            signal.signal(number, handle)


def stop_loops(runs: list[RunFolder]) -> None:
    """The end of Ansible's worker is the end of the runner's contact, so that it cleans up."""
    for worker in multiprocessing.active_children():
        worker.terminate()
        worker.join(_SECONDS)
    end = time.monotonic() + _SECONDS
    time.sleep(_LOOK_SECONDS)
    while any(run.has_containers() for run in runs) and time.monotonic() < end:
        time.sleep(_LOOK_SECONDS)
    claims.sweep()
