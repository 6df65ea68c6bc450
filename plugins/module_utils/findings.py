"""A finding's title and signature, and the rules of `match` and `ignore`."""

from __future__ import annotations

import hashlib
import re
import signal
from typing import Any

Finding = dict[str, Any]
# A key of `match`, and the values it accepts. The empty rule accepts every finding.
Rule = dict[str, list[Any]]

# Which of the other steps a service's failure falls into is chance, so they all count as one.
_WHILE = {"start": "while starting", "stop": "while stopping", "kill": "after a kill"}


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"SIG{number}"


def without_numbers(text: str) -> str:
    return re.sub(r"0x[0-9a-fA-F]+|\d+", "N", text)


def named(finding: Finding) -> Finding:
    """Add the title and the signature. Neither holds a pid, an address or a time."""
    kind, process, step = finding["kind"], finding.get("process"), finding.get("step")
    if kind == "log":
        # A line is read some time after it was written, so its step is no part of its identity.
        text = without_numbers(finding["matched"])
        identity = [kind, text]
        title = f"{finding['log']}: {text}"
    else:
        how = finding.get("signal") or f"status {finding.get('status')}"
        what = {"crash": how, "exit": f"ended with {how}", "hang": "hung", "leftover": "left over"}
        when = _WHILE.get(step or "", "while running")
        identity = [kind, process, what[kind], when]
        title = f"{process}: {what[kind]} {when}"
    digest = hashlib.sha256(repr(identity).encode()).hexdigest()
    return {**finding, "title": title, "signature": f"{kind}-{digest[:12]}"}


def accepts(rules: list[Rule], finding: Finding) -> bool:
    """Whether all keys of any one rule hold."""
    return any(all(_holds(key, rule[key], finding) for key in rule) for rule in rules)


def _holds(key: str, values: list[Any], finding: Finding) -> bool:
    if key == "text":
        texts = (finding["title"], finding.get("line"))
        return any(re.search(value, text) for value in values for text in texts if text)
    if key == "step" and finding.get("part_of") in values:
        return True
    return finding.get(key) in values
