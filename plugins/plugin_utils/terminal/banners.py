"""Turns off the banners of Ansible's default output, for the collection's own playbooks."""

from pathlib import Path
from typing import Any

from ansible import constants
from ansible.plugins.loader import callback_loader

from ..paths import COLLECTION

_EVENTS = (
    *("playbook_on_play_start", "playbook_on_task_start", "playbook_on_include"),
    *("playbook_on_no_hosts_matched", "playbook_on_no_hosts_remaining", "playbook_on_stats"),
    *("runner_on_start", "runner_on_ok", "runner_on_failed", "runner_on_skipped"),
)


def turn_off(playbook: str, verbosity: int) -> bool:
    """Not under -v, nor for a user's own playbook or choice of output. Return whether it did.

    Only a setting of the user's can replace the output callback, and an installed collection has
    none. So that one stays, and is told to say nothing of these events.
    """
    is_own = Path(playbook).resolve().parent in (COLLECTION, COLLECTION / "playbooks")
    is_default = constants.DEFAULT_STDOUT_CALLBACK in ("default", "ansible.builtin.default")
    if verbosity or not is_own or not is_default:
        return False
    default: Any = callback_loader.get(constants.DEFAULT_STDOUT_CALLBACK, class_only=True)
    for name in (*(f"v2_{event}" for event in _EVENTS), "_print_task_banner"):
        setattr(default, name, lambda *_, **__: None)
    return True
