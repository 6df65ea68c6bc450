"""The command line that starts the runner or a worker, with nothing installed."""

from __future__ import annotations

import sys
from pathlib import Path

# Appended, so that no folder beside module_utils can hide a module of the standard library.
_START = "import sys; sys.path.append(sys.argv[1]); from module_utils.runner.{} import main; main()"


def command(program: str) -> list[str]:
    plugins = Path(__file__).resolve().parents[2]
    return [sys.executable, "-I", "-S", "-c", _START.format(program), str(plugins)]
