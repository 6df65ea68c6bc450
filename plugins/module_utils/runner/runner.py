"""Runs all cells of a lab host. It reads one JSON line, and prints a line as each group ends.

Its standard input is its contact with the controller: when that closes, it stops and cleans up.
"""

from __future__ import annotations

import contextlib
import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .schedule import Entry, Schedule
from .workers import WorkerLink

Cell = dict[str, Any]


class Runner:
    def __init__(self, order: dict[str, Any]) -> None:
        self._order = order
        self._lock = threading.Lock()
        self._links: list[WorkerLink] = []
        self._interrupted = False

    def run(self) -> None:
        # Races need two CPUs, so each group has two where there are that many.
        at_once = max(1, len(os.sched_getaffinity(0)) // 2)
        with ThreadPoolExecutor(at_once) as pool:
            list(pool.map(self._run_group, groups(self._order["cells"])))

    def interrupt(self) -> None:
        with self._lock:
            self._interrupted = True
            for link in self._links:
                link.interrupt()

    def _run_group(self, cells: list[Cell]) -> None:
        entries = {cell["id"]: Entry(cell["expect"] == "fail") for cell in cells}
        for cell in cells:
            # A control that is not among the cells could not be run.
            controls = [entries.get(name, Entry(True, broken=True)) for name in cell["controls"]]
            entries[cell["id"]].controls = controls
            for control in controls:
                control.is_control = True
        with self._lock:
            if self._interrupted:
                return
            links = {entries[cell["id"]]: WorkerLink(cell) for cell in cells}
            self._links += links.values()
        with contextlib.ExitStack() as ends:
            for link in links.values():
                ends.callback(link.wait)
            try:
                self._take_turns(links)
            except BaseException:
                self.interrupt()
                raise
        counts = {name: [e.tally.failures, e.tally.cycles] for name, e in entries.items()}
        with self._lock, contextlib.suppress(BrokenPipeError):
            os.write(sys.stdout.fileno(), json.dumps(counts).encode() + b"\n")

    def _take_turns(self, links: dict[Entry, WorkerLink]) -> None:
        def update(entry: Entry) -> None:
            tally = links[entry].tally()
            entry.tally, entry.broken = tally or entry.tally, tally is None

        for entry in links:
            update(entry)
        limits = (self._order[key] for key in ("cycles", "budget", "confidence"))
        for entry, until in Schedule(list(links), *limits).turns():
            links[entry].send({"until": until})
            update(entry)
        for link in links.values():
            link.send({})


def groups(cells: list[Cell]) -> list[list[Cell]]:
    """Split cells into those that are tied to each other by their controls."""
    members = {cell["id"]: {cell["id"]} for cell in cells}
    for cell in cells:
        tied = set().union(*(members.get(name, ()) for name in [cell["id"], *cell["controls"]]))
        members.update(dict.fromkeys(tied, tied))
    grouped: dict[str, list[Cell]] = {}
    for cell in cells:
        grouped.setdefault(min(members[cell["id"]]), []).append(cell)
    return list(grouped.values())


def main() -> None:
    runner = Runner(json.loads(sys.stdin.readline()))

    def watch_contact() -> None:
        while os.read(sys.stdin.fileno(), 4096):
            pass
        runner.interrupt()

    threading.Thread(target=watch_contact, daemon=True).start()
    runner.run()
