import json
import re
from pathlib import Path

import junitparser
import pytest
from markdown_it import MarkdownIt

from ansible_collections.crashloop.lab.plugins.module_utils.model import findings, journal
from ansible_collections.crashloop.lab.plugins.module_utils.model.errors import LabError
from ansible_collections.crashloop.lab.plugins.module_utils.model.journal import (
    record_error,
)
from ansible_collections.crashloop.lab.plugins.plugin_utils.reports import files, junit, table
from ansible_collections.crashloop.lab.plugins.plugin_utils.terminal import cell_progress
from tests import browser, made_up_runs
from tests.support import FOREIGN, outcomes

BUG = """
fidelity: model
title: <b>{{ 7 * 7 }} & co
platforms: [el6, el9]
arches: [aarch64]
builds: {old: {expect: fail}, fixed: {}, "no <fix>": {}, unstarted: {}}
loop: [a]
"""
EMULATED = FOREIGN == "aarch64"
ODD_TEXT = "\x1b[31mred\x1b[0m ]]> <a b='&'> \0 \udc80 \uffff é"


def planned(tmp_path, **variables):
    return made_up_runs.planned(tmp_path, BUG, **variables)


def record(run, build, cycles, excerpt=None):
    keys = made_up_runs.failure({**made_up_runs.CRASH, "excerpt": excerpt}) if excerpt else {}
    return made_up_runs.record(run, build, [keys] * cycles)


@pytest.fixture
def run(tmp_path):
    run = planned(tmp_path)
    record(run, "old", 10, "the last line")
    record(run, "fixed", 35)
    record(run, "no <fix>", 1, ODD_TEXT)
    files.write(run)
    return run


def cases(run, name):
    (suite,) = junitparser.JUnitXml.fromfile(str(run.junit / name))
    return {case.name: case for case in suite}


def test_one_file_for_each_combination_and_one_case_for_each_build(run):
    def marks(name):
        return {n: [type(r).__name__ for r in case.result] for n, case in cases(run, name).items()}

    assert sorted(path.name for path in run.junit.iterdir()) == [
        "el6-aarch64.xml",
        "el9-aarch64.xml",
    ]
    assert list(marks("el6-aarch64.xml").values()) == [["Skipped"]] * 4
    assert marks("el9-aarch64.xml") == {
        "old": [],
        "fixed": [],
        "no <fix>": ["Failure"],
        "unstarted": ["Error"],
    }


def test_a_case_holds_the_excerpt_and_says_what_is_modelled(run):
    case = cases(run, "el9-aarch64.xml")["old"]
    assert case.classname == "crashloop.v1_2 (model).el9-aarch64"
    for text in ("the last line", "This is a model", "EL glibc with busybox", "glibc-2.34-125"):
        assert text in case.system_out


def test_a_logs_text_stays_text(run):
    (failure,) = cases(run, "el9-aarch64.xml")["no <fix>"].result
    assert r"red ]]> <a b='&'> \x00 \udc80 \uffff é" in failure.text


def test_each_case_links_files_that_exist_and_a_log_can_link_none(tmp_path):
    run = planned(tmp_path, platforms="el9", builds="old")
    record(run, "old", 10, "[[ATTACHMENT|/etc/passwd]]")
    files.write(run)
    out = cases(run, "el9-aarch64.xml")["old"].system_out
    linked = [Path(path) for path in re.findall(r"\[\[ATTACHMENT\|(.*)]]", out)]
    assert [(path.suffix, path.is_file()) for path in linked] == [(".txt", True), (".html", True)]


@pytest.mark.long
def test_a_file_stays_under_gitlabs_limit(run, tmp_path):
    many = [junit.Case(str(n), "failure", "&" * 10**4, "&" * 10**5) for n in range(100)]
    junit.write_cases(files.read_back(run), "many", many, tmp_path)
    assert (tmp_path / "many.xml").stat().st_size < 30_000_000


def test_the_summary_says_what_was_and_was_not_shown_and_holds_no_markup_of_anothers(run):
    text = (run.path / "summary.md").read_text()
    for part in ("v1.2 (model)", "0/35", "under 8.2%", "### Not shown", "-e seed=", "Skipped: "):
        assert part in text
    assert ("emulated" in text) == EMULATED
    shown = MarkdownIt("commonmark").enable("table").render(text)
    assert "<td>no &lt;fix&gt;</td>" in shown
    assert "<b>" not in shown


def test_the_verdict_puts_the_worst_first(run):
    said = files.read_back(run)["verdict"].partition(": ")[2]
    assert said == (
        "no <fix> still fails; unstarted could not be judged; old reproduces the bug; "
        "fixed is verified."
    )


@pytest.mark.long
@pytest.mark.parametrize("width", [360, 1280])
def test_the_page_in_chromium_fits_fetches_nothing_and_shows_text_as_text(tmp_path, width):
    run = planned(tmp_path)
    record(run, "old", 300, f"<script>alert(1)</script><img src=x> {ODD_TEXT} {'x' * 400}")
    record(run, "fixed", 35)
    files.write(run)
    seen = browser.look(run.path / "index.html", width)
    assert seen["width"] <= width
    assert (seen["foreign"], seen["dangling"]) == (0, [])
    assert seen["strips"] == [100, 35]
    assert seen["bars"][0] > seen["bars"][1] > 0  # the failing build's rate lies further right
    for text in ("<b>{{ 7 * 7 }} & co", "<script>alert(1)</script>", "red ]]>", "(model)", "run a"):
        assert text in seen["text"]


def test_the_packages_that_differ_are_listed(tmp_path):
    run = planned(tmp_path, platforms="el9", builds="fixed")
    for cell, release in zip(run.plan().cells, "23", strict=True):
        packages = {"rpm": [f"spool-1.4-{release}.el9.x86_64", "zlib-1.2-1.el9.x86_64"]}
        journal.record(run.cell(cell), {"type": "provisioned", "packages": packages})
    (pair,) = files.write(run)["build_differences"]
    change = {"kind": "rpm", "name": "spool", "failing": "1.4-2.el9", "fixed": "1.4-3.el9"}
    assert pair["changes"] == [change]
    assert all(
        "1.4-3.el9" in (run.path / name).read_text() for name in ("index.html", "summary.md")
    )


SHOWS_A_FINDING = '{"type": "cycle", "cycle": 11, "findings": [{"ki'


@pytest.mark.parametrize("after", ["", '{"type": "error", "message": "A disk is full."}\n'])
@pytest.mark.parametrize(
    ("build", "torn", "outcome"),
    [
        ("old", '{"ty', "reproduced"),
        ("old", SHOWS_A_FINDING, "reproduced"),
        ("old", "\0\0\0", "error"),
        ("fixed", '{"type": "cycle", "cycle": 36, "sec', "verified"),
        ("fixed", SHOWS_A_FINDING, "error"),
    ],
)
def test_a_torn_line_is_left_out_unless_it_shows_that_a_fix_failed(
    tmp_path, build, torn, outcome, after
):
    run = planned(tmp_path, platforms="el9", builds="old,fixed")
    cells = {"old": record(run, "old", 10, "a line"), "fixed": record(run, "fixed", 35)}
    folder = run.cell(cells[build])
    with (folder / journal.FILE_NAME).open("a") as file:
        file.write(torn + after)
    journal.resume(folder)
    journal.record(folder, {"type": "end"})
    assert outcomes(files.write(run))[build] == outcome


def test_the_tables_count_is_that_of_the_progress_and_a_rate_of_other_counts_is_marked(tmp_path):
    run = planned(tmp_path, platforms="el9", builds="old")
    folder = run.cell(record(run, "old", 10, "a line"))
    for number in range(11, 135):
        searched = {"search": True} if number > 12 else {}
        journal.record(folder, {"type": "cycle", "cycle": number, "seconds": 1, **searched})
    (progress,) = cell_progress.of_runs([run])
    progress.read()
    assert progress.words().startswith("10/134 cycles failed")
    views = made_up_runs.views(run)
    assert re.findall(r"\d+(?:/| of )\d+", views["terminal"]) == ["10/134"]
    for name in ("terminal", "summary"):
        assert re.search(r"10/134 .* 83.3% \(.*\)\\?\*", views[name])
        assert "* Measured under one condition only" in views[name]
    for name in ("page", "junit"):
        assert re.search(r"(?s)10(/| of )12\b.{,40}83.3%", views[name])
        assert not re.search(r"\d(/| of )134", views[name])


def test_the_time_that_a_fix_has_left_includes_its_search(tmp_path):
    run = planned(tmp_path, platforms="el9", builds="old,fixed")
    record(run, "old", 10, "a line")
    (fix,) = (run.cell(cell) for cell in run.plan().cells if cell.build == "fixed")
    fix.mkdir(parents=True, exist_ok=True)
    for number in range(1, 71):
        journal.record(fix, {"type": "cycle", "cycle": number, "seconds": 0.01})
    search = {"condition": {"sweep": True}, "sites": {"owed": 10}}
    journal.record(fix, {"type": "cycle", "cycle": 71, "seconds": 3, **search})
    control, progress = cell_progress.of_runs([run])
    control.read()
    progress.read()
    assert progress.words() == "0/71 cycles failed, about 30 s left"


def test_no_two_attachments_of_a_case_have_one_base_name(tmp_path):
    """Jenkins keeps one file for each base name."""
    run = planned(tmp_path, platforms="el9", builds="old")
    logs = {"SIGBUS": ["cycle-1/d.out", "cycle-1/index.html"], "SIGILL": ["cycle-2/d.out"]}
    cycles = [
        made_up_runs.failure(
            {**made_up_runs.CRASH, "signal": signal}, logs=[f"logs/{name}" for name in names]
        )
        for signal, names in logs.items()
    ]
    folder = run.cell(made_up_runs.record(run, "old", cycles * 5))
    names = [name for names in logs.values() for name in names]
    for name in names:
        (folder / "logs" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "logs" / name).write_text(name)
    files.write(run)
    out = cases(run, "el9-aarch64.xml")["old"].system_out
    linked = [Path(path) for path in re.findall(r"\[\[ATTACHMENT\|(.*)]]", out)]
    assert len({path.name for path in linked}) == len(linked) == 6
    assert {path.read_text() for path in linked} > set(names)


def test_a_match_during_the_search_is_shown_with_no_rate(tmp_path):
    run = planned(tmp_path, platforms="el9", builds="old")
    folder = run.cell(record(run, "old", 0))
    crash = findings.named({"kind": "crash", "process": "d", "signal": "SIGBUS"})
    searched = {"type": "cycle", "seconds": 1, "search": True}
    for number in range(1, 41):
        journal.record(folder, {**searched, "cycle": number})
    lucky = {"cycle": 41, "condition": {"cpus": 1}, "findings": [crash]}
    journal.record(folder, {**searched, **lucky})
    results = files.write(run)
    terminal = "\n".join(" ".join(line.split()) for line, _ in table.lines(results, "here"))
    assert " 1/41 reproduced -\n" in terminal
    for text in (terminal, *((run.path / n).read_text() for n in ("summary.md", "index.html"))):
        assert not re.search(r"\b1/1\b|100% \(", text)


def test_results_have_the_promised_keys(run):
    results = json.loads(run.results.read_text())
    assert (results["format"], results["bug"], results["passed"]) == (1, "v1.2", False)
    expected = {
        "build": "old",
        "platform": "el9",
        "arch": "aarch64",
        "glibc": "2.34",
        "host": "box",
        "emulated": EMULATED,
        "expect": "fail",
        "controls": [],
        "outcome": "reproduced",
        "cycles": 10,
        "failures": 10,
        "matches": 10,
        "seconds": 3.333,
    }
    cell = results["cells"][4]
    assert {key: cell[key] for key in expected} == expected
    expected = {"kind": "crash", "signal": "SIGBUS", "process": "d", "blame": None, "count": 10}
    assert {key: cell["findings"][0][key] for key in expected} == expected


def test_the_table(run):
    lines = [" ".join(line.split()) for line, _ in table.lines(files.read_back(run), "there")]
    where = f"el9 aarch64{' (emulated)' * EMULATED}, glibc 2.34-125.el9_5.8.alma.1:"
    assert lines[lines.index(where) + 2] == "fixed 0/35 verified under 8.2%"
    assert lines[1].startswith("This is a model")
    assert "FAILED" in lines[-2]
    assert lines[-1].startswith("Reports: there")


def test_a_run_in_which_everything_was_skipped_has_not_passed(tmp_path):
    assert files.write(planned(tmp_path, platforms="el6"))["passed"] is False


def test_latest_moves_as_soon_as_a_run_is_planned(run, tmp_path):
    newer = planned(tmp_path)
    assert (run.path.parent / "latest").samefile(newer.path)


def test_reports_that_are_missing_or_stale_give_no_verdict(tmp_path):
    run = planned(tmp_path, platforms="el9", builds="old")
    cell = record(run, "old", 10, "a line")
    with run.hold():  # as the callback does, which is to write them
        with pytest.raises(LabError, match="were not written"):
            files.read_back(run)
        files.write(run)
        assert files.read_back(run)["passed"]
        record_error(run.cell(cell), "later")
        with pytest.raises(LabError, match="were not written"):
            files.read_back(run)
    assert not files.read_back(run)["passed"]
    assert not json.loads(run.results.read_text())["passed"]
