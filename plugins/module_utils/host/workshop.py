"""A container with the lab host's network, in which an image is looked at or added to."""

from __future__ import annotations

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import LabError
from . import emulation
from .claims import Claim
from .machine import Machine
from .podman import LABEL, Podman, run_options

_PROXIES = [f"{scheme}_proxy" for scheme in ("http", "https", "ftp", "no")]
_SECONDS = 3600
_LAST_CHARACTERS = 3000


class Done(NamedTuple):
    status: int
    output: str
    errors: str

    def complaint(self) -> str:
        """The tool's own last words."""
        return "\n".join(
            text.strip()[-_LAST_CHARACTERS:] for text in (self.output, self.errors)
        ).strip()


class Console:
    """Runs commands on the lab host itself."""

    def run(self, *words: str) -> Done:
        try:
            done = subprocess.run(
                self._command(words),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                cwd="/",
                timeout=_SECONDS,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return Done(127, "", str(error))
        return Done(done.returncode, done.stdout, done.stderr)

    def sh(self, script: str, *arguments: str) -> Done:
        return self.run("/bin/sh", "-c", script, "sh", *arguments)

    def _command(self, words: Sequence[str]) -> list[str]:
        return ["env", "LC_ALL=C", *words]


class Workshop(Console):
    def __init__(self, podman: Podman, container: str, path: str) -> None:
        self._podman = podman
        self._container = container
        self._path = path

    def _command(self, words: Sequence[str]) -> list[str]:
        # Given to each command, as the container's own variables would go into the image.
        names = [name for low in _PROXIES for name in (low, low.upper()) if name in os.environ]
        names += ["LC_ALL=C", "DEBIAN_FRONTEND=noninteractive", f"PATH={self._path}"]
        return self._podman.command("exec", *(f"--env={n}" for n in names), self._container, *words)

    def commit(self, image: str) -> str:
        """Return its id."""
        changes = ["--change=CMD=[]", f"--change=LABEL={LABEL}="]
        options = ["--quiet", "--pause=false", *changes]
        return self._podman.call("commit", *options, self._container, image, slow=True).strip()


@contextlib.contextmanager
def opened(podman: Podman, machine: Machine, options: Sequence[str] = ()) -> Iterator[Workshop]:
    """It ends with its input, and so also when the lab is killed."""
    name = f"crashloop-{os.urandom(6).hex()}"
    with tempfile.TemporaryDirectory(prefix="crashloop-") as folder, contextlib.ExitStack() as ends:
        claim = Claim(name, {"container": name, "runtime": podman.runtime})
        ends.callback(claim.release)
        pidfile = Path(folder, "pid")
        own = ["--interactive", f"--name={name}", f"--pidfile={pidfile}", *options]
        own += ["--security-opt=label=disable"] if options else []
        # The inner shell keeps process 1 waiting, and so collecting the orphans of scriptlets.
        first = [machine.image, *machine.shell(), "-c", "echo; (read never); exit"]
        command = podman.command(
            "run", *run_options(network=True), *machine.options(), *own, *first
        )
        errors = ends.enter_context(Path(folder, "errors").open("w+", errors="replace"))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        started = ends.enter_context(subprocess.Popen(command, stderr=errors, cwd="/", **pipes))  # type: ignore[call-overload]
        if not started.stdout.readline():
            status = started.wait()
            errors.seek(0)
            raise LabError(cannot_run(machine, Done(status, "", errors.read())))
        if machine.needs_handler:
            ends.enter_context(emulation.serve(machine.arch, int(pidfile.read_text())))
        yield Workshop(podman, name, machine.path)


def cannot_run(machine: Machine, done: Done) -> str:
    """Why a platform's own programs do not run here."""
    said = done.complaint()
    if "x86-64-v" in said or "ISA level" in said or done.status == 128 + 4:
        cause = "It needs a newer CPU than this lab host shows. Choose another lab host."
    elif "xec format error" in said:
        cause = f"It is not for {machine.arch}, or its emulator is not registered."
    elif done.status == 128 + 11 and machine.arch == "x86_64":
        cause = "A glibc before 2.14 needs vsyscalls: boot the lab host with vsyscall=emulate."
    else:
        cause = "The lab needs a working /bin/sh in it."
    return f"This platform cannot run here (status {done.status}: {said or 'no output'}). {cause}"
