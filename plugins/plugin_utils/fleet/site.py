"""A lab host as the stages see it. This one is the controller; remote.py has the others."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ...module_utils.host.provider import Provider
from ...module_utils.runner import contact

Say = Callable[[str], None]


class Site:
    def __init__(self, checked: dict[str, Any], say: Say) -> None:
        """`checked` is what the role lab_host found there."""
        self.runtime: str | None = checked.get("runtime")
        self.busybox: str | None = checked.get("busybox")
        self.problem: str | None = checked.get("problem")  # why no container can run
        self._say = say
        self._controller = os.getppid()

    def call(self, name: str, /, **arguments: object) -> Any:
        """A method of `Provider`."""
        return getattr(Provider(self.runtime, self._say), name)(**arguments)

    def send(self, path: Path, left_out: Sequence[str] = ()) -> str:  # noqa: ARG002
        """Make a file or folder of the controller's available there, and return its path."""
        return str(path)

    def loop(self, order: dict[str, Any]) -> str | None:
        """Run the cells. Return what the runner said if it broke down."""
        return contact.run(order, self._is_wanted)

    def close(self) -> None:
        pass

    def _is_wanted(self) -> bool:
        """Ansible's worker outlives a `kill -9` of ansible-playbook, so it has to look."""
        return os.getppid() == self._controller
