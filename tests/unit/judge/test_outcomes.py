"""The judge on made-up journals. In a script, `.` is a clean cycle, `X` has this bug, `o` another
failure, `?` is not counted, and a last `!` is an error in place of the end."""

import pytest

from ansible_collections.crashloop.lab.plugins.module_utils import findings, journal
from ansible_collections.crashloop.lab.plugins.module_utils.errors import LabError
from ansible_collections.crashloop.lab.plugins.plugin_utils.judge.history import summarise
from ansible_collections.crashloop.lab.plugins.plugin_utils.judge.outcomes import judge
from ansible_collections.crashloop.lab.plugins.plugin_utils.plan.cells import Cell

MATCH = [{"kind": ["crash"]}]
CRASH = findings.named({"kind": "crash", "process": "d", "signal": "SIGSEGV", "step": "stop"})
HANG = findings.named({"kind": "hang", "process": "d", "step": "stop"})
CYCLES = {".": {}, "X": {"findings": [CRASH]}, "o": {"findings": [HANG]}, "?": {"uncounted": "why"}}


def records(script):
    cycles = [{"type": "cycle", "seconds": 1, **CYCLES[mark]} for mark in script.rstrip("!")]
    last = {"type": "error", "message": "broke"} if script.endswith("!") else {"type": "end"}
    return [{"type": "start"}, *cycles, last]


def cell(expect, script, skipped=None):
    made = Cell("id", "build", "el9", "x86_64", expect, MATCH, skipped=skipped)
    return made, summarise(records(script), MATCH)


def outcome(expect, script, *controls, cycles=None, confidence=0.95):
    against = [cell("fail", control) for control in controls]
    return judge(*cell(expect, script), against, cycles, confidence).outcome


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("..X", "reproduced"),
        ("oX", "reproduced"),
        ("...", "not-reproduced"),
        (".o.", "other-failure"),
        ("XXX!", "error"),
        ("", "error"),
        ("???", "error"),
    ],
)
def test_a_fail_cell(script, expected):
    assert outcome("fail", script) == expected


# 10 n (0.05^(-1/k) - 1) is 34.9 for n = k = 10, 349.3 for n = 100, and 51.4 for n = k = 3.
@pytest.mark.parametrize(
    ("controls", "needed"),
    [
        (["X" * 10], 35),
        ([".........X" * 10], 350),
        (["oooooooooX" * 10], 350),
        (["?X" * 10], 35),
        (["X" * 500], 35),
        (["XXX"], 52),
        (["X" * 10, ".........X" * 10], 350),
    ],
)
def test_verified_takes_exactly_the_cycles_of_the_rule(controls, needed):
    assert outcome("pass", "." * needed, *controls) == "verified"
    assert outcome("pass", "." * (needed - 1) + "?", *controls) == "inconclusive"


def test_more_confidence_or_more_cycles_asked_for_take_more():
    assert outcome("pass", "." * 58, "X" * 10, confidence=0.99) == "inconclusive"
    assert outcome("pass", "." * 59, "X" * 10, confidence=0.99) == "verified"
    assert outcome("pass", "." * 59, "X" * 10, cycles=60) == "inconclusive"


@pytest.mark.parametrize("control", ["." * 99, "XX", "o" * 10, "X" * 10 + "!", ""])
def test_one_useless_control_makes_any_number_of_cycles_inconclusive(control):
    assert outcome("pass", "." * 5000, "X" * 10, control) == "inconclusive"


def test_a_skipped_control_is_inconclusive():
    control = cell("fail", "X" * 10, skipped="There is none.")
    assert judge(*cell("pass", "." * 99), [control], None, 0.95).outcome == "inconclusive"


@pytest.mark.parametrize(
    ("last", "expected"), [("X", "still-fails"), ("o", "other-failure"), ("!", "error")]
)
def test_one_bad_cycle_outweighs_all_clean_ones(last, expected):
    assert outcome("pass", "." * 999 + last, "X" * 10) == expected


def test_with_no_control_the_best_is_clean_with_a_bound():
    assert outcome("pass", "." * 98) == "inconclusive"
    judgement = judge(*cell("pass", "." * 99), [], None, 0.95)
    assert judgement.outcome == "clean"
    assert "under 2.98%" in judgement.message


def test_a_journal_with_no_end_is_an_error():
    assert "did not finish" in summarise(records("." * 99)[:-1], MATCH).error


def test_a_damaged_line_is_an_error_and_the_rest_is_read(tmp_path):
    lines = '{"type": "cycle", "seconds": 1}\n{"type": "cycle", "find\n{"type": "end"}\n'
    (tmp_path / journal.FILE_NAME).write_text(lines)
    history = summarise(journal.read(tmp_path), MATCH)
    assert (history.error, history.tally.cycles) == ("Line 2 of the journal is damaged.", 1)


def test_a_journal_of_a_later_format_is_refused(tmp_path):
    (tmp_path / journal.FILE_NAME).write_text('{"type": "journal", "format": 2}\n')
    with pytest.raises(LabError, match="Upgrade"):
        list(journal.read(tmp_path))


@pytest.mark.parametrize(
    ("rules", "accepted"),
    [
        ([{}], True),
        ([], False),
        ([{"signal": ["SIGABRT", "SIGSEGV"], "process": ["d"]}], True),
        ([{"signal": ["SIGSEGV"], "process": ["other"]}], False),
        ([{"kind": ["hang"]}, {"text": ["SEGV while stop"]}], True),
        ([{"status": [0]}], False),
        ([{"step": ["restart"]}], False),
    ],
)
def test_match(rules, accepted):
    assert findings.accepts(rules, CRASH) is accepted


def test_a_half_of_a_restart_matches_by_both_names():
    finding = {**CRASH, "part_of": "restart"}
    names = ["stop", "restart", "start"]
    assert [findings.accepts([{"step": [n]}], finding) for n in names] == [True, True, False]
