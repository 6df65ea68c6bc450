"""The runner's end of a worker."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from .. import journal
from ..host.claims import Claim
from ..host.podman import Podman
from ..userland import local
from . import launch


class WorkerLink:
    def __init__(self, cell: dict[str, Any]) -> None:
        self._cell = cell
        name, runtime = cell["name"], cell["runtime"]
        made = {"container": name} if cell["image"] else {"folder": local.scratch_folder(name)}
        self._claim = Claim(name, {**made, "runtime": runtime, "cell": cell["folder"]})
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - closed by `wait`
        command = launch.command("worker")
        self._process = subprocess.Popen(
            Podman(runtime).as_container_root(command) if cell["image"] else command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            bufsize=0,
            cwd="/",
            start_new_session=True,
        )
        self._unread = b""
        self.send({**cell, "claim": str(self._claim.path)})

    def fileno(self) -> int:
        return self._process.stdout.fileno() if self._process.stdout else -1

    def send(self, message: dict[str, Any]) -> None:
        # A worker that is gone shows in `receive`.
        with contextlib.suppress(BrokenPipeError, ValueError):
            data = json.dumps(message).encode() + b"\n"
            while data and self._process.stdin:
                data = data[self._process.stdin.write(data) :]

    def receive(self) -> list[dict[str, Any]]:
        """Wait for its next answers. None at all means that it has ended."""
        while b"\n" not in self._unread:
            if not (chunk := os.read(self.fileno(), 65536)):
                return []
            self._unread += chunk
        *lines, self._unread = self._unread.split(b"\n")
        return [json.loads(line) for line in lines]

    def interrupt(self) -> None:
        if self._process.stdin:
            self._process.stdin.close()

    def wait(self) -> None:
        """Wait for the worker's end. If it could not record or clean up, do that for it."""
        status = self._process.wait()
        self.interrupt()
        with self._errors:
            self._errors.seek(0)
            said = self._errors.read().decode(errors="replace").strip()[-2000:]
        if self._process.stdout:
            self._process.stdout.close()
        try:
            if status:
                message = f"The cell's worker ended with status {status}. {said}".strip()
                journal.record_error(Path(self._cell["folder"]), message)
        finally:
            self._claim.release(is_gone=not status)
