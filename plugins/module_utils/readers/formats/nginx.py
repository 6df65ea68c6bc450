"""nginx's error log."""

from __future__ import annotations

import re

from .. import signals
from ..event import Name
from ..rule import reads
from ..scene import Scene


@reads(
    ["exited on signal", "fatal code"],
    r"(?:worker|manager|loader|agent|binary|unknown) process (\d{1,7}) exited "
    r"(?:on signal (\d{1,2})|with fatal code (\d{1,3}))",
)
def child_ended(found: re.Match[str], scene: Scene) -> None:
    if found[2]:
        event = scene.died("nginx", signals.named(found[2]), pid=int(found[1]))
    else:
        event = scene.tell("nginx", "exit", pid=int(found[1]), status=int(found[3]))
    event.call("nginx", Name.GUESS)
