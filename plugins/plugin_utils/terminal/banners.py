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


_silenced: dict[str, Any] = {}  # the methods as they were


def turn_off(playbook: str, verbosity: int) -> bool:
    """Not under -v, nor for a user's own playbook or choice of output. Return whether it did.

    Only a setting of the user's can replace the output callback, and an installed collection has
    none. So that one stays, and is told to say nothing of these events.
    """
    if verbosity or constants.DEFAULT_STDOUT_CALLBACK not in ("default", "ansible.builtin.default"):
        return False
    path = Path(playbook).resolve()
    is_own = path == COLLECTION / "repro.yml" or path.parent == COLLECTION / "playbooks"
    default: Any = callback_loader.get(constants.DEFAULT_STDOUT_CALLBACK, class_only=True)
    for name in (*(f"v2_{event}" for event in _EVENTS), "_print_task_banner"):
        before = _silenced.setdefault(name, getattr(default, name, None))
        setattr(default, name, (lambda *_, **__: None) if is_own else before)
    return is_own
