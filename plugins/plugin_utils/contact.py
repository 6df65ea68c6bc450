"""Starts the runner and stays in contact with it. When the contact ends, the runner cleans up."""

import json
import os
import select
import subprocess
import tempfile
from collections.abc import Callable

from ..module_utils.runner import launch
from .run_folder import RunFolder

_CHECK_SECONDS = 0.5


def run_cells(run: RunFolder, say: Callable[[str], None]) -> str | None:
    """Return what the runner said if it broke down. Its cells' journals then have no end."""
    order = json.dumps(json.loads(run.order.read_text(encoding="utf-8")))
    controller = os.getppid()
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            launch.command("runner"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            cwd="/",
            start_new_session=True,  # Ctrl-C is to reach it as the end of the contact only
        ) as runner,
    ):
        if runner.stdin is None or runner.stdout is None:
            raise AssertionError("both are pipes")
        runner.stdin.write(order.encode() + b"\n")
        runner.stdin.flush()
        unfinished = b""
        # Ansible's worker outlives a `kill -9` of ansible-playbook, so it has to look.
        while os.getppid() == controller:
            if not select.select([runner.stdout], [], [], _CHECK_SECONDS)[0]:
                continue
            if not (chunk := os.read(runner.stdout.fileno(), 65536)):
                break
            *lines, unfinished = (unfinished + chunk).split(b"\n")
            for line in lines:
                for name, (failures, cycles) in json.loads(line).items():
                    say(f"{name}: {failures}/{cycles} cycles failed")
        runner.stdin.close()
        status = runner.wait()
        errors.seek(0)
        said = errors.read().decode(errors="replace").strip()
    return f"The runner ended with status {status}. {said}".strip() if status else None
