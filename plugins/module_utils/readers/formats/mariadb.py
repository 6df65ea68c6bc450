"""The error logs of MariaDB and MySQL. The frames are backtrace.py's."""

from __future__ import annotations

import re

from .. import signals
from ..event import Name, Role
from ..rule import reads
from ..scene import Scene


@reads("got signal", r"(?<!\S)(\S{0,200}(?:mysqld|mariadbd)[\w-]{0,20}) got signal (\d{1,2}) ?;")
def got_signal(found: re.Match[str], scene: Scene) -> None:
    event = scene.confess("mariadb", signal=signals.named(found[2]), by_handler=True)
    event.call(found[1], Name.SHORT)


@reads(
    "Assertion failure",
    r"InnoDB\]?:? Assertion failure(?::| in(?: thread \w{1,20} in)? file) "
    r"(?:\S{0,300}/)?([\w.]{1,60})",
)
def innodb(found: re.Match[str], scene: Scene) -> None:
    message = f"InnoDB: Assertion failure in {found[1]}"
    scene.confess("innodb", signal="SIGABRT", message=message, role=Role.BEFORE)
