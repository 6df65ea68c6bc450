"""The cost of a cycle, against the same cycle as a bare shell loop in the same container.

./lab python benchmarks/cycle.py
"""

import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from ansible_collections.crashloop.lab.plugins.module_utils.host.podman import Podman
from ansible_collections.crashloop.lab.plugins.module_utils.runner.workers import WorkerLink

HERE = Path(__file__).resolve().parent
ROUNDS = 25


class Case(NamedTuple):
    bug: str
    build: str
    script: str
    ways: list[str]  # of the script to wait
    cycles: int  # in one round


CASES = [
    Case("596210", "fixed-in-qpid", "596210.sh", ["spin", "nap", "grep"], 30),
    Case(str(HERE / "bugs" / "short"), "only", "short.sh", ["plain"], 300),
]


def provisioned_cell(case: Case, reports: Path) -> dict[str, str]:
    """Have the playbook provision the cell, and return what it would give to the worker."""
    variables = {"bug": case.bug, "builds": case.build, "reports": str(reports)}
    variables |= {"platforms": "el9", "controls": "false", "cycles": "1"}
    command = ["ansible-playbook", "repro.yml", "-e", json.dumps(variables)]
    subprocess.run(command, cwd=HERE.parent, stdout=subprocess.DEVNULL, check=True)
    (order,) = reports.glob("*/latest/order.json")
    return {**json.loads(order.read_text())["cells"][0], "folder": str(reports / "cell")}


def lab_seconds(worker: WorkerLink, done: int, cycles: int) -> float:
    """By the clock outside the worker, so that its journal and its turns are paid for."""
    began, until = time.perf_counter(), done + cycles
    while done < until:
        worker.send({"until": until})
        tally = worker.tally()
        if not tally or tally.failures:
            raise SystemExit("The cell failed, so its time means nothing.")
        done = tally.cycles
    return time.perf_counter() - began


def shell_seconds(cell: dict[str, str], script: str, cycles: int, way: str) -> float:
    """By the shell's own `time`, so that `podman exec` is not charged to the loop."""
    path = "PATH=/crashloop/bin:/bin"
    line = f'cd /crashloop/work; {path} time -f %e sh -c "$@" 2>&1'
    text = (HERE / script).read_text()
    command = [cell["name"], "sh", "-c", line, "sh", text, script, str(cycles), way]
    return float(Podman(cell["runtime"]).call("exec", *command))


def measure(case: Case) -> None:
    with tempfile.TemporaryDirectory() as reports:
        cell = provisioned_cell(case, Path(reports))
        worker = WorkerLink(cell)
        try:
            worker.tally()
            lab: list[float] = []
            shell: dict[str, list[float]] = {way: [] for way in case.ways}
            for number in range(ROUNDS):
                lab.append(lab_seconds(worker, number * case.cycles, case.cycles))
                for way, times in shell.items():
                    times.append(shell_seconds(cell, case.script, case.cycles, way))
        finally:
            worker.interrupt()
            worker.wait()
    print(f"{Path(case.bug).name}: ms a cycle, median of {ROUNDS} rounds of {case.cycles} cycles")
    for name, times in {"lab": lab, **{f"shell, {way}": t for way, t in shell.items()}}.items():
        print(f"  {name:<14}{1000 * statistics.median(times) / case.cycles:7.2f}")
    fastest = min(shell.values(), key=statistics.median)
    ratios = sorted(ours / theirs for ours, theirs in zip(lab, fastest, strict=True))
    spread = f"{ratios[0]:.2f} to {ratios[-1]:.2f}"
    print(f"  lab / fastest shell: {statistics.median(ratios):.2f} (rounds: {spread})")


if __name__ == "__main__":
    for each in CASES:
        measure(each)
