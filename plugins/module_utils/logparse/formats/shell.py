"""What a shell says when its command dies."""

from __future__ import annotations

import re

from .. import signals
from ..context import NEAR, ParseContext
from ..event import EventRole, NameSource
from ..rule import reads

_CORE = r"(?: \(core dumped\))?"
_COMMAND = r"(?:(?:\w+=\S*|sudo|env|nohup) ){0,5}(?P<command>[\w./+-]{1,300})"
_OF_ZSH = {
    "segmentation fault": "SIGSEGV",
    "bus error": "SIGBUS",
    "illegal hardware instruction": "SIGILL",
    "floating point exception": "SIGFPE",
    "IOT instruction": "SIGABRT",
    "abort": "SIGABRT",
    "trace trap": "SIGTRAP",
}
# A prompt, or the fence of a block of Markdown.
_PROMPT = r"(?:```|(?:\[\S{1,80}@\S{1,80} )?(?:\S{1,200}[$#]|\$)(?= |$))"
_AFTER_A_PROMPT = re.compile(rf"(?<!\S){_PROMPT}")
_IN_A_QUERY = re.compile(r"/\S{0,100}\?\S{0,100}\Z")  # of a URL, as in an access log
_MENTIONED = re.compile(r"(?i)(?<!\S)(?:an?|the|no|with|of|in|to|by|is|gets?|got|echo|#+) $")


def _died(context: ParseContext, signal: str, pid: str | None, command: str | None) -> None:
    event = context.died("shell", signal, pid=int(pid) if pid else None, role=EventRole.AFTER)
    event.call(command, NameSource.GUESS)


@reads(
    [r"dumped\)", r"line \d{1,6}: \d{1,7} [A-Z]"],
    rf"line \d{{1,6}}: (\d{{1,7}}) ({signals.DESCRIPTION}){_CORE} "
    rf"(?:\w+=\S* ){{0,5}}([\w./+-]{{1,300}})?"
    rf"|(?<![\w(])({signals.DESCRIPTION}) \(core dumped\)",
)
def died(match: re.Match[str], context: ParseContext) -> None:
    if not _IN_A_QUERY.search(context.before(200)):
        _died(context, signals.named(match[2] or match[4]), match[1], match[3])


@reads(
    [r"\]\+ [A-Z\d]", r"\]- [A-Z\d]"],
    rf"\[\d{{1,3}}\][+-] (?:(\d{{1,7}}) )?({signals.DESCRIPTION}){_CORE} {_COMMAND}",
)
def job_of_bash(match: re.Match[str], context: ParseContext) -> None:
    _died(context, signals.named(match[2]), match[1], match["command"])


@reads(
    [*(words for words in _OF_ZSH if words != "abort"), r"abort (?:\(core|\.?/)", "zsh: abort"],
    rf"(?:\bzsh:|\[\d{{1,3}}\] (?:[+-] )?(\d{{1,7}})) (?!abort (?<=\d abort )(?!\(core|\.?/))"
    rf"({'|'.join(_OF_ZSH)}){_CORE}(?: {_COMMAND})?",
)
def job_of_zsh(match: re.Match[str], context: ParseContext) -> None:
    """Read zsh's notice that a job has died.

    After a number, `abort` may be an ordinary word, unless a core or a path follows.
    """
    _died(context, _OF_ZSH[match[2]], match[1], match["command"])


@reads(
    "terminated by signal",
    rf"\bfish: (?:Job \d{{1,3}}, |Process (\d{{1,7}}), )?[`'\"]{_COMMAND}.{{0,300}}?['\"] "
    r"terminated by signal (?P<signal>SIG[A-Z]{3,4}) ",
)
def job_of_fish(match: re.Match[str], context: ParseContext) -> None:
    if match["signal"] in signals.FAULTS:
        _died(context, match["signal"], match[1], match["command"])


@reads(
    [words for words in signals.DESCRIBED if words != "Aborted"],
    rf"(?<!\S)(?!Aborted)({signals.DESCRIPTION})(?= {_PROMPT}| $)",
)
def without_a_core(match: re.Match[str], context: ParseContext) -> int | None:
    """Read a shell's notice of a death that dumped no core.

    People write the same two words, so these must end the output of a command.
    """
    before = context.before(NEAR)
    if _MENTIONED.search(before[-20:]) or not _AFTER_A_PROMPT.search(before):
        return match.start()
    _died(context, signals.named(match[1]), None, None)
    return None


@reads(
    [words for words in signals.DESCRIBED if words != "Aborted"],
    rf"(?<!\S)(?!Aborted)({signals.DESCRIPTION})(?= [A-Z])",
    in_loop=False,
)
def after_a_command(match: re.Match[str], context: ParseContext) -> int:
    """Read the same notice where it is a line of its own, soon after a prompt."""
    is_a_line = (
        context.at == context.line.offset and context.rest_of_line(match.start()) == match[1]
    )
    before = context.before(300)
    if is_a_line and _AFTER_A_PROMPT.search(before) and not _MENTIONED.search(before[-20:]):
        context.add_summary("shell-line", "crash", signal=signals.named(match[1]))
    return match.start()
