import pytest

from ansible_collections.crashloop.lab.plugins.module_utils.errors import LabError
from ansible_collections.crashloop.lab.plugins.plugin_utils.bugs.schema import Bug
from ansible_collections.crashloop.lab.plugins.plugin_utils.plan import cells, plan, settings
from tests.support import write_bug

BUILDS = {
    "old": {"expect": "fail", "match": {"kind": "crash"}},
    "older": {"expect": "fail", "match": {"kind": "hang"}},
    "fixed": {},
}


def choose(defined=BUILDS, **variables):
    data = {"format": "1", "platforms": ["el6", "el9"], "builds": defined, "loop": ["a"]}
    chosen = cells.choose(Bug.model_validate(data), settings.parse(variables), "box", "x86_64")
    return {cell.id.removesuffix("-x86_64"): cell for cell in chosen}


def test_selecting_a_pass_build_selects_its_controls():
    chosen = choose(builds="fixed", platforms="el9")
    assert list(chosen) == ["old-el9", "older-el9", "fixed-el9"]
    assert chosen["fixed-el9"].controls == ["old-el9-x86_64", "older-el9-x86_64"]
    assert chosen["fixed-el9"].match == [{"kind": ["crash"]}, {"kind": ["hang"]}]


def test_without_controls_pass_builds_run_alone():
    chosen = choose(controls="false")
    assert {name: c.controls for name, c in chosen.items()} == {"fixed-el6": [], "fixed-el9": []}


def test_where_the_platform_is_the_fix_the_control_comes_from_another():
    builds = {"old": {"expect": "fail", "platforms": "el6"}, "new": {"platforms": "el9"}}
    chosen = choose(builds, platforms="el9")
    assert list(chosen) == ["new-el9", "old-el6"]
    assert chosen["new-el9"].controls == ["old-el6-x86_64"]


def test_a_combination_that_does_not_exist_is_skipped():
    chosen = choose(arches="arm64", builds="old")
    assert [bool(cell.skipped) for cell in chosen.values()] == [True, False]


def test_host_carries_the_inventory_name():
    assert list(choose(platforms="host", builds="old")) == ["old-host-box"]


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"builds": "fixd"}, "Did you mean `fixed`"),
        ({"builds": "old", "controls": "false"}, "`pass` builds only"),
        ({"builds": "fixed,rare", "platforms": "el9"}, "no cell for `rare`"),
        ({"builds": "rare", "platforms": "el9"}, "no cell"),
    ],
)
def test_a_selection_that_cannot_be_met_is_refused(variables, said):
    with pytest.raises(LabError, match=said):
        choose({**BUILDS, "rare": {"platforms": "el6"}}, **variables)


def test_names_that_differ_get_folders_that_differ():
    names = [cells.file_name(text) for text in ("a b", "a_b", "a*b", "..")]
    assert len(set(names)) == 4
    assert all(name.replace("_", "").replace("-", "").isalnum() for name in names)


def test_on_host_no_state_outside_the_working_folder_is_restored(tmp_path):
    bug = write_bug(tmp_path, "state: [/var/lib/spool]\nloop: [a]")
    with pytest.raises(LabError, match="machine's own files"):
        plan.make(settings.parse({"bug": bug, "platforms": "host"}), "box", tmp_path / "reports")
