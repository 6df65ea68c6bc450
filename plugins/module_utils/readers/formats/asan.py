"""AddressSanitizer, and the sanitizers that report a fault as it does."""

from __future__ import annotations

import re

from .. import frames, signals
from ..event import Name
from ..rule import APART, NUMBERED, reads
from ..scene import Scene

_BETWEEN = 4000


@reads(
    [f"{tool}Sanitizer:" for tool in ("Address", "HWAddress", "Thread", "UndefinedBehavior")],
    r"==(?:([^\s=]{1,60})==)?(\d{1,7})== ?ERROR: (\w{1,20}Sanitizer):? "
    r"(?!detected memory leaks)((?:attempting )?[\w-]{1,60})",
)
def error(found: re.Match[str], scene: Scene) -> None:
    signal = f"SIG{found[4]}" if f"SIG{found[4]}" in signals.FAULTS else None
    event = scene.confess("asan", pid=int(found[2]), message=f"{found[3]}: {found[4]}")
    event.signal = "SIGSEGV" if found[4] == "stack-overflow" else signal
    event.call(found[1], Name.PATH)


@reads(
    NUMBERED,
    APART + r"#(\d{1,6}) 0x([0-9a-f]{1,16}) (?:in ((?:(?! #\d).){1,2000}?) )??"
    r"(?:\((\S{1,500}?)\+0x([0-9a-f]{1,16})\)|([\w./+~-]{1,500}\.\w{1,4}:\d{1,7})"
    r"(?::\d{1,4})?(?= |$)"
    r"|([\w.+~-]{0,200}/[\w./+~-]{1,500})(?= #\d))",
)
def frame(found: re.Match[str], scene: Scene) -> int | None:
    """The first stack is the access. Later ones say who had allocated and freed the memory."""
    event = next(scene.recent(_BETWEEN), None)
    if not event or event.source != "asan" or event.notes.get("is_over"):
        return found.start()
    if found[1] == "0":
        stack = event.new_thread()
        event.stack = event.stack or stack
    made = frames.native(found[3], found[4], found[2], offset=found[5], source=found[6] or found[7])
    scene.go_on(event).add(made)
    if found[4] and not made["library"]:
        event.call(found[4], Name.PATH)
    return None


@reads(r"SUMMARY: \w{1,20}Sanitizer", r"SUMMARY: \w{1,20}Sanitizer")
def summary(_: re.Match[str], scene: Scene) -> None:
    if event := scene.latest("asan", _BETWEEN):
        scene.go_on(event).notes["is_over"] = True


@reads("ABORTING", r"==\d{1,7}==ABORTING")
def aborting(_: re.Match[str], scene: Scene) -> None:
    """After the map of the shadow bytes. A supervisor's notice comes next."""
    if event := scene.latest("asan", _BETWEEN):
        scene.go_on(event)
