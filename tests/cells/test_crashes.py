import pytest

from tests.support import facts

FAULTY = "compile: {faulty: faulty.c -lpthread}\n"


@pytest.mark.parametrize(
    "way",
    [
        "plain",
        "in-child",
        "handler-exits-0",
        "handler-steps-aside",
        "handler-kills",
        "other-thread-exits-0",
        "overflow",
    ],
)
def test_a_fault_that_ends_a_process_is_one_crash(lab, way):
    finding = lab.finding(f"{FAULTY}loop: [faulty {way}]")
    assert facts(finding, "kind", "signal", "process") == ("crash", "SIGSEGV", "faulty")


def test_an_orphan_is_watched_too(lab):
    finding = lab.finding(f"{FAULTY}loop: ['faulty in-orphan | cat']")
    assert facts(finding, "kind", "process") == ("crash", "faulty")


@pytest.mark.parametrize("way", ["fine", "recovers-by-longjmp", "recovers-by-returning"])
def test_a_fault_that_is_recovered_from_is_none(lab, way):
    assert lab.clean(f"{FAULTY}loop: [faulty {way}]")["cycles"] == 2


@pytest.mark.parametrize("way", ["abort", "recovers-then-crashes"])
def test_abort(lab, way):
    finding = lab.finding(f"{FAULTY}loop: [faulty {way}]")
    assert facts(finding, "kind", "signal") == ("crash", "SIGABRT")


@pytest.mark.parametrize("command", ["faulty plain; exit $?", "faulty plain 2>&- || true"])
def test_a_shell_neither_doubles_nor_hides_a_crash(lab, command):
    assert lab.finding(f"{FAULTY}loop: ['{command}']")["kind"] == "crash"


@pytest.mark.parametrize(
    "steps", ["until: 'faulty plain; true'", "{run: faulty plain, background: true}, wait: 30"]
)
def test_a_probe_and_background_load_are_watched(lab, steps):
    assert lab.finding(f"{FAULTY}loop: [{steps}]")["kind"] == "crash"


def test_the_pid_is_the_containers_and_the_address_the_faults(container):
    finding = container.finding(f"{FAULTY}loop: ['echo pid=$$; exec faulty plain']")
    example = finding["examples"][0]
    assert f"pid={example['pid']}" in example["excerpt"].split()
    assert example["address"] == "0x0"


def test_a_long_name_is_not_cut(lab):
    name = "a-name-longer-than-fifteen"
    finding = lab.finding(f"compile: {{{name}: faulty.c -lpthread}}\nloop: [{name} plain]")
    assert finding["process"] == name


def test_one_failure_has_one_signature_on_all_platforms(container):
    cells = container.cells(f"{FAULTY}loop: [faulty plain]", platforms="el7,el9,host")
    other = container.finding(f"{FAULTY}loop: [faulty abort]")
    (signature,) = {finding["signature"] for cell in cells for finding in cell["findings"]}
    assert [cell["failures"] for cell in cells] == [2, 2, 2]
    assert signature != other["signature"]


def test_an_ignored_crash_is_counted_and_the_cycle_goes_on(lab):
    cell = lab.clean(f"{FAULTY}ignore: [{{process: faulty}}]\nloop: [faulty plain, echo on]")
    assert cell["ignored"] == [{"title": "faulty: SIGSEGV while running", "count": 2}]
    assert lab.log(cell, "step-loop-2.out") == "on\n"


def test_a_crash_of_what_setup_left_running_is_found(lab):
    cell = lab.cell(
        f"""
        {FAULTY}
        setup: ['mkfifo go gone; (read line <go; faulty plain; echo >gone) &']
        loop: ['echo >go; read line <gone']
        """,
        cycles=1,
    )
    assert [finding["kind"] for finding in cell["findings"]] == ["crash"]
