"""Every fix is searched, in a run and in a bisect, and a control's race is named by its orders."""

import json

import pytest
import yaml

from tests.repositories import Repo
from tests.support import AS_USERS_RUN, ROOT, facts, outcomes, write_bug

CASES = ROOT / "tests/verdicts/cases"
pytestmark = pytest.mark.race


def by_build(lab, name, **variables):
    cells = lab.cells_of(CASES / name, **{**AS_USERS_RUN, "budget": 900, **variables})
    return {cell["build"]: cell for cell in cells}


def test_a_fix_that_only_narrows_the_window_of_a_frequent_bug_still_fails(host):
    cells = by_build(host, "narrowed-window")
    expected = {"affected": "reproduced", "narrowed": "still-fails", "fixed": "verified"}
    assert outcomes(host.results) == expected
    assert cells["affected"]["rate"]["pin"].keys() <= {"replicas"}
    assert cells["fixed"]["coverage"]["tried"] > 0
    assert f"withstood {cells['fixed']['coverage']['tried']} of" in cells["fixed"]["message"]


@pytest.mark.long
def test_a_sleep_in_place_of_a_join_still_fails(host):
    by_build(host, "sleep-for-join")
    expected = {"affected": "reproduced", "sleeps": "still-fails", "joins": "verified"}
    assert outcomes(host.results) == expected


@pytest.mark.long
def test_no_sleep_outlasts_the_search_and_the_order_is_run_again_from_the_lock(host):
    control, *fixes = by_build(host, "sleep-for-site").values()
    assert [fix["outcome"] for fix in fixes] == ["still-fails"] * 3
    (order,) = control["order"]
    assert (order["hold"]["function"], order["until"]["function"]) == ("load", "serve")
    assert control["sites"] == [order["hold"]]
    assert len({step["thread"] for step in control["interleaving"]}) == 2

    lock = host.run.path / "lock.yml"
    assert "order" in yaml.safe_load(lock.read_text())["cells"][0]["condition"]
    (again,) = host.cells_of(None, lock=lock, builds="affected", **AS_USERS_RUN)
    assert facts(again, "outcome", "order", "coverage") == ("reproduced", [order], None)


@pytest.mark.long
def test_bisect_tells_the_commit_that_brought_a_race_in_from_the_one_that_widened_it(host):
    case, repo = CASES / "bisect-names-widener", Repo(host.bug.parent / "repo")
    right = (case / "app.c").read_text()
    racy = right.replace(
        "settings = &workers; audit(); is_loaded = 1;",
        "is_loaded = 1; audit(); settings = &workers;",
    )
    wide = racy.replace("/* AUDIT */", "usleep(5000);")
    commits = [
        repo.commit(f"Change {number}", {"app.c": text, "NEWS": str(number)})
        for number, text in enumerate([right, right, racy, racy, wide, wide])
    ]
    bug = write_bug(host.bug, (case / "bug.yml").read_text())
    results = host.study("bisect", bug, over="commits", good=commits[0], bad="main", budget=900)
    assert results["boundary"] == {"before": commits[1], "after": commits[2]}, results["message"]
    assert facts(results["rate_boundary"], "after", "change") == (commits[4], "more-frequent")
    assert "(Change 2) brought the bug in" in results["message"]
    assert "(Change 4) only made it frequent" in results["message"]


def test_with_slow_cycles_the_search_begins_at_once_and_says_what_is_left(host):
    bug = yaml.safe_load((CASES / "sleep-for-join/bug.yml").read_text())
    (host.bug / "app.c").write_text((CASES / "sleep-for-join/app.c").read_text())
    bug["builds"] = {"joins": {**bug["builds"]["joins"], "expect": "fail"}}
    bug["loop"].insert(1, {"wait": 0.5})
    (host.bug / "bug.yml").write_text(json.dumps(bug))
    (cell,) = host.cells_of(host.bug, **{**AS_USERS_RUN, "budget": 8})
    assert host.cycles(cell)[2]["condition"] == {"sweep": True}
    assert cell["outcome"] == "not-reproduced"
    assert "tried {tried:,} of {pairs:,} pair".format(**cell["coverage"]) in cell["message"]


@pytest.mark.parametrize(
    "name", ["join-times-out", pytest.param("signals-again", marks=pytest.mark.long)]
)
def test_a_hold_outlasts_the_timed_waits_with_which_a_fix_papers_a_race_over(host, name):
    by_build(host, name, builds="affected,papered,fixed")
    expected = {"affected": "reproduced", "papered": "still-fails", "fixed": "verified"}
    assert outcomes(host.results) == expected


@pytest.mark.long
def test_a_hold_outlasts_a_long_or_a_polling_wait_for_the_held_thread(host):
    by_build(host, "join-times-out", builds="affected,patient,polls,listens")
    expected = dict.fromkeys(["patient", "polls", "listens"], "still-fails")
    assert outcomes(host.results) == {"affected": "reproduced", **expected}
    for cell in host.results["cells"]:
        assert {step["thread"] for step in cell["interleaving"]} == {"main", "work"}, cell["id"]


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "wrong", "right"),
    [
        pytest.param("join-times-out", ["lingers"], [], id="further-waits"),
        pytest.param("join-times-out", ["spawns", "delegates"], [], id="child-and-starter"),
        pytest.param("join-times-out", [], ["aborts"], id="aborts-at-its-time-out"),
        pytest.param("stop-script-gives-up", ["polls", "executes"], ["fixed"], id="stop-script"),
        pytest.param("stop-script-gives-up", ["launches"], [], id="launcher-that-never-forks"),
        pytest.param("stop-script-gives-up", ["backgrounds", "listens"], [], id="parent-idles"),
        pytest.param("stop-script-gives-up", ["forks"], [], id="helper-that-only-forks"),
    ],
)
def test_a_hold_outlasts_any_wait_that_gives_up_and_blames_no_true_fix(host, name, wrong, right):
    by_build(host, name, builds=",".join(["affected", *wrong, *right]))
    expected = {**dict.fromkeys(wrong, "still-fails"), **dict.fromkeys(right, "verified")}
    assert outcomes(host.results) == {"affected": "reproduced", **expected}


@pytest.mark.long
def test_a_time_out_in_the_start_does_not_hide_a_race_in_the_stop(host):
    by_build(host, "watchdog-hides-race")
    expected = {"affected": "reproduced", "waits": "still-fails", "joins": "verified"}
    assert outcomes(host.results) == expected


@pytest.mark.long
@pytest.mark.parametrize("name", ["watchdog-while-running", "impatient-reload"])
def test_a_time_out_neither_hides_a_wrong_fix_nor_blames_a_true_one(host, name):
    by_build(host, name)
    expected = {"affected": "reproduced", "papered": "still-fails", "fixed": "verified"}
    assert outcomes(host.results) == expected


def test_a_deadlock_that_needs_one_thread_between_two_steps_of_the_other_is_found(host):
    by_build(host, "probes-the-lock")
    expected = {"affected": "reproduced", "papered": "still-fails", "fixed": "verified"}
    assert outcomes(host.results) == expected
