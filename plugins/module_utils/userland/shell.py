"""A long-lived /bin/sh that starts commands. The tracer, not the shell, tells how they end."""

from __future__ import annotations

import os
import shlex

from ..watch.processes import Family, Process
from ..watch.tracer import Tracer


class Shell:
    def __init__(self, tracer: Tracer, process: Process, fd: int, work: str, prelude: str) -> None:
        self.process = process
        self._tracer = tracer
        self._fd = fd
        self._enter = f"cd {shlex.quote(work)}"
        self._send(prelude)

    def launch(self, words: list[str], output: str, *, detach: bool) -> Family:
        """Start a program. Without `detach` the shell is busy until that program has ended."""
        line = f"( {self._enter} && exec {shlex.join(words)} ) </dev/null "
        line += f">>{shlex.quote(output)} 2>&1"
        if detach:
            # `&` would make the program ignore SIGINT and SIGQUIT, which daemons are stopped
            # with. So it runs in the foreground of a subshell, and the tracer kills that subshell.
            line = f"( {line}; : )"
        family = Family()
        self._tracer.expect(self.process, family, grandchild=detach)
        self._send(line)
        return family

    def _send(self, line: str) -> None:
        data = f"{line}\n".encode(errors="surrogateescape")
        while data:
            data = data[os.write(self._fd, data) :]
