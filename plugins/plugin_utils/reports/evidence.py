"""A finding as text: what an engineer would collect with gdb, pstack, ps and /proc."""

import shlex
import textwrap
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from ...module_utils.conditions import UNDISTURBED
from ...module_utils.examine.gdb import MOST_FRAMES, SCRIPT
from ...module_utils.findings import signal_name
from ...module_utils.stacks import Frame, label
from ..judge.results import Results
from ..paths import write_whole
from ..words import counted
from .text import arch_of, harmless

_MOST_STEPS = 30
_SIGNALS = [signal_name(number) for number in range(1, 65)]

Facts = dict[str, Any]


def path(cell: Facts, finding: Facts) -> str:
    """Within the run's folder."""
    return f"cells/{cell['id']}/stacks/{finding['signature']}.txt"


def write(results: Results, run: Path) -> None:
    for cell in results["cells"]:
        for finding in (finding for finding in cell["findings"] if finding["examples"]):
            head = [
                f"Bug {results['bug']}, cell {cell['id']}, {arch_of(cell)}",
                *results["notes"],
                "",
            ]
            text = "\n".join([*head, *lines(cell, finding), ""])
            write_whole(run / path(cell, finding), harmless(text))


def lines(cell: Facts, finding: Facts, room: int | None = None) -> list[str]:
    """Examples after the first are left out where they would take more than `room` characters."""
    whose = "this bug" if finding["matches"] else "not this bug"
    count = counted(finding["count"], "cycle")
    told = [f"{finding['title']}: {count}, {whose} [{finding['signature']}]"]
    if len(finding["processes"]) > 1:
        told.append(f"Seen in: {', '.join(finding['processes'])}")
    if finding["no_stack"]:
        told.append(f"No stack: {finding['no_stack']}")
    if finding["core"]:
        folder = shlex.quote(f"cells/{cell['id']}/{PurePosixPath(finding['core']).parent}")
        told.append(f"Core: cd {folder} && gdb -x {SCRIPT}")
        told += ["The limit is one core for each signature."] * (finding["count"] > 1)
    for index, example in enumerate(finding["examples"]):
        more = ["", *filter(None, _example(cell, example, finding["frames"]))]
        if index and room is not None and sum(map(len, told + more)) > room:
            return [*told, "", f"More cycles: {path(cell, finding)}"]
        told += more
    return told


def _example(cell: Facts, example: Facts, frames: list[str] | None) -> Iterator[str | None]:
    steps = example["steps"]
    shown = ["...", *steps[-_MOST_STEPS:]] if len(steps) > _MOST_STEPS else steps
    yield f"Cycle {example['cycle']}: {'; '.join(shown)}"
    if example["condition"] != UNDISTURBED.words():
        yield f"Condition: {example['condition']}"
    facts = [f"{key} {example[key]}" for key in ("pid", "address") if example[key] is not None]
    during = example["during"] and f"during `{example['during']}`"
    yield ", ".join(filter(None, [example["process"], *facts, during]))
    yield example["detail"]
    processes = example["snapshot"] or []
    if len(processes) > 1 or any(process["zombies"] for process in processes):
        yield "Processes:"
        yield from _tree(processes)
    for process in processes:
        yield of_process(process)
    if not processes and frames:  # it was read from a log
        yield from (f"  #{number:<2} {name}" for number, name in enumerate(frames))
    yield example["excerpt"]
    if example["logs"]:
        yield f"Full logs: cells/{cell['id']}/{PurePosixPath(example['logs'][0]).parent}/"


def _tree(processes: list[Facts]) -> Iterator[str]:
    pids = {process["pid"] for process in processes} - {None}

    def below(process: Facts, indent: str) -> Iterator[str]:
        yield f"{indent}{process['pid']} {process['command'] or process['name']}"
        for child in processes:
            if process["pid"] and child["parent"] == process["pid"]:
                yield from below(child, f"{indent}  ")
        for zombie in process["zombies"]:
            yield f"{indent}  {zombie['pid']} {zombie['name']} (ended, and not waited for)"

    for root in (process for process in processes if process["parent"] not in pids):
        yield from below(root, "  ")


def of_process(process: Facts) -> str:
    title = f"Process {process['pid']} {process['name']}: {process['command']}\n"
    told = [_signals(process, "pending", "caught", "ignored"), *process["notes"]]
    firsts: dict[str, int] = {}
    for thread in process["threads"]:
        channel = thread["wait_channel"] and f"wait channel {thread['wait_channel']}"
        state = thread["state"] and f"state {thread['state']}"
        doing = "took the signal" if thread.get("faulted") else thread.get("activity")
        head = f"Thread {thread['tid']} ({thread['name']})"
        told.append(
            ": ".join(filter(None, [head, ", ".join(filter(None, [doing, state, channel]))]))
        )
        told.append(f"  {_signals(thread, 'pending', 'blocked')}")
        stack = "\n".join(_stack(thread))
        first = firsts.setdefault(stack, thread["tid"])
        told.append(stack if first == thread["tid"] else f"  As thread {first}.")
    return title + textwrap.indent("\n".join(told), "  ")


def _signals(facts: Facts, *keys: str) -> str:
    def listed(names: list[str]) -> str:
        if 2 * len(names) > len(_SIGNALS):
            return f"all but {', '.join(name for name in _SIGNALS if name not in names)}"
        return ", ".join(names) or "none"

    return "Signals " + "; ".join(f"{key}: {listed(facts[key])}" for key in keys)


def _stack(thread: Facts) -> Iterator[str]:
    if thread["no_stack"]:
        yield f"  No stack: {thread['no_stack']}"
    for number, frame in enumerate(thread["frames"]):
        yield f"  #{number:<2} {label(frame)}{_where(frame)}"
    if len(thread["frames"]) >= MOST_FRAMES:
        yield "  (any further frames are in the core)"


def _where(frame: Frame) -> str:
    source = f" at {frame['file']}:{frame['line']}" if frame["file"] and frame["line"] else ""
    if not (frame["function"] and frame["module"]):
        return source
    return f"{source} ({frame['module']}+{frame['offset']:#x})"
