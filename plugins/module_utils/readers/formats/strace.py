"""strace, old and new, with and without -f, -o, -i, -Y and time stamps."""

from __future__ import annotations

import re

from .. import signals
from ..event import Event, Name
from ..rule import reads
from ..scene import Scene

_FAULT = "|".join(signals.FAULTS)
_HANDLER = 30_000  # a handler that dumps its stack a character at a time makes this many calls
_RECOVERS = 3  # a thread that lives to take this many faults has a handler that mends them
# With -o a line starts with a bare number, which has to be told from the last call's result.
_WHO = re.compile(
    r"(?:\[pid (\d{1,7})(?:<([^>]{1,15})>)?\]|(?<![^ ])(?<!= )(\d{1,7})(?:<([^>]{1,15})>)?) "
    r"(?:[\d:.]{4,20} )?(?:\[[0-9a-f?]{8,16}\] )?(?:<\.\.\. )?$"
)


def _who(scene: Scene) -> tuple[int | None, str | None]:
    found = _WHO.search(scene.before(90))
    if not found:
        return None, None
    return int(found[1] or found[3]), found[2] or found[4]


def _open_fault(scene: Scene, tid: int | None) -> Event | None:
    events = (event for event in scene.recent(_HANDLER) if event.source == "strace")
    return next((e for e in events if e.thread == tid and "faults" in e.notes), None)


def _tell(scene: Scene, signal: str) -> Event:
    tid, name = _who(scene)
    event = scene.died("strace", signal, thread=tid)
    event.pid = scene.notes.get(("process of", tid))
    event.call(name, Name.THREAD)
    event.call(scene.notes.get(("program of", event.pid or tid)), Name.PATH)
    event.call(scene.notes.get(("program of", tid)), Name.PATH)
    return event


@reads(
    [rf"{name} [({{]" for name in signals.FAULTS],
    rf"--- ({_FAULT}) (?:\{{[^}}]{{0,300}}\}}|"
    rf"\([\w /-]{{1,30}}\)(?: @ \w{{1,16}} \(\w{{1,16}}\))?) ---",
)
def fault(found: re.Match[str], scene: Scene) -> None:
    """It is a crash, unless the handler returns and the fault does not strike again."""
    event = _open_fault(scene, _who(scene)[0]) or _tell(scene, found[1])
    faults = scene.go_on(event).notes["faults"] = event.notes.get("faults", 0) + 1
    event.is_certain = faults < _RECOVERS


@reads([r"sigreturn\("], r"\b(?:rt_)?sigreturn\(")
def returned(_: re.Match[str], scene: Scene) -> None:
    if event := _open_fault(scene, _who(scene)[0]):
        scene.go_on(event).is_certain = False


@reads("killed by SIG", r"\+\+\+ killed by (SIG\w{1,8})(?: \(core dumped\))? \+\+\+")
def killed(found: re.Match[str], scene: Scene) -> None:
    """Every thread is reported, and the first thread, whose id is the pid, last."""
    tid, event = _who(scene)[0], scene.latest("strace", _HANDLER)
    is_next_thread = event and event.notes.get("killed") == found[1] and scene.at - event.end < 90
    is_its_fault = event and "faults" in event.notes and found[1] in signals.FAULTS
    own = _open_fault(scene, tid)
    if own or not (event and (is_next_thread or is_its_fault)):
        event = own or _tell(scene, found[1])
    scene.go_on(event).notes.pop("faults", None)
    event.notes["killed"] = found[1]
    event.is_certain = event.signal not in signals.STOPS
    known = scene.notes.get(("process of", event.thread))
    event.pid = known or scene.notes.get(("process of", tid)) or tid
    if not event.pid and is_next_thread:  # the first thread, left alone, has lines with no id
        event.tids, event.thread = {event.thread or 0}, None


@reads(
    "DUMPED",
    r"--- SIGCHLD \{si_signo=SIGCHLD, si_code=CLD_DUMPED, si_pid=(\d{1,7}), si_uid=\d{1,10}, "
    r"si_status=(SIG\w{1,8}|\d{1,2})",
)
def child_dumped(found: re.Match[str], scene: Scene) -> None:
    """Only here is si_pid the one that failed. In any other signal it is the sender."""
    scene.died("strace-parent", signals.named(found[2]), pid=int(found[1]))


@reads([r"getpid\(\)", r"tgkill\("], r"\bgetpid\(\) = (\d{1,7})|\btgkill\((\d{1,7}), \d")
def own_pid(found: re.Match[str], scene: Scene) -> None:
    tid, pid = _who(scene)[0], int(found[1] or found[2])
    scene.note(("process of", tid), pid)
    if event := _open_fault(scene, tid):
        scene.go_on(event).pid = pid


@reads([r"Process \d{1,7} (?:at|de)tached"], r"Process (\d{1,7}) (?:attached|(detached))")
def attached(found: re.Match[str], scene: Scene) -> None:
    """The lines of the first process have no pid while it is the only one."""
    if not found[2]:
        if ("process of", None) not in scene.notes and ("program of", None) not in scene.notes:
            scene.note(("process of", None), int(found[1]))
        return
    event = scene.latest("strace", 90)
    if event and not event.pid and not event.thread:
        event.thread = int(found[1])
    scene.notes.pop(("process of", None), None)


@reads(
    [r'execve\("'], r'\bexecve\("([^"]{1,300})"(?:(?!execve\().){0,600}?(?:\) = (-?\d)|<unfinished)'
)
def executed(found: re.Match[str], scene: Scene) -> None:
    if found[2] != "-1":
        scene.note(("program of", _who(scene)[0]), found[1])


@reads([r"clone3?\("], r"\bclone3?\(((?:(?!clone3?\().){0,600}?)\) = (\d{1,7})")
def cloned(found: re.Match[str], scene: Scene) -> None:
    tid, child = _who(scene)[0], int(found[2])
    pid = scene.notes.get(("process of", tid)) or tid
    scene.note(("process of", child), pid if "CLONE_THREAD" in found[1] else child)
    if program := scene.notes.get(("program of", tid)):
        scene.note(("program of", child), program)
