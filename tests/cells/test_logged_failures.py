"""The loop reads its services' logs as `crashloop triage` does."""

import shutil
import sys

import pytest

from ansible_collections.crashloop.lab.plugins.plugin_utils.cli.main import main
from ansible_collections.crashloop.lab.plugins.plugin_utils.triage.triage import Triage
from tests.support import ROOT, facts, sample

PANIC = "cat go-nil.txt >&2; exit 2"


@pytest.fixture
def told(container):
    for path in ROOT.glob("tests/evidence/*/*.txt"):
        shutil.copy(path, container.bug)
    return container


def service(command, rest=""):
    steps = "[start: s, touch now, until: 'test -e done', stop: s]"
    wait = "until [ -e now ]; do usleep 1000; done"
    return f"services: {{s: {{run: '{wait}; {command}', logs: [app.log]}}}}\nloop: {steps}\n{rest}"


def test_an_exit_after_a_panic_is_a_crash_with_the_signature_that_triage_gives(told):
    finding = told.finding(service(f"touch app.log; {PANIC}"))
    (read,) = Triage([str(told.bug / "go-nil.txt")]).findings
    assert facts(finding, "kind", "signal", "blame") == ("crash", "SIGSEGV", "main.(*Queue).Flush")
    assert finding["signature"] == read["signature"]


def test_old_lines_mentions_and_hearsay_are_no_crash(told):
    shutil.copy(told.bug / "go-nil.txt", told.bug / "app.log")
    command = "cat clean-*.txt three-sources.txt >>app.log; touch done; exec sleep 100"
    assert told.clean(service(command))["cycles"] == 2


def test_a_crash_keeps_its_last_words_for_match(container):
    build = "{expect: fail, compile: {faulty: faulty.c}, match: {text: 'double free'}}"
    cell = container.cell(f"builds: {{a: {build}}}\nloop: [faulty double-free]")
    assert (cell["outcome"], len(cell["findings"])) == ("reproduced", 1)


def test_a_handlers_dump_is_the_same_finding_as_the_fault_in_the_loop_and_in_triage(lab):
    service = "services: {s: {run: dumper, ready: 'false'}}"
    finding = lab.finding(f"compile: {{dumper: dumper.c -rdynamic}}\n{service}\nloop: [start: s]")
    (read,) = Triage([str(lab.folder(lab.results["cells"][0]) / "logs")]).findings
    assert facts(finding, "blame", "signature") == ("read_nothing", read["signature"])


def test_the_example_is_reproduced_and_its_fix_verified(container):
    assert main(["new", str(container.bug / "example")]) == 0
    affected, fixed = container.cells_of(container.bug / "example", amplify=True)
    assert (affected["outcome"], fixed["outcome"]) == ("reproduced", "verified")


APP = """
import logging, signal, sys
def restore():
    raise ValueError(sys.argv[1])
try:
    restore()
except ValueError:
    logging.exception("no state")
signal.signal(signal.SIGTERM, lambda *_: restore() if sys.argv[1] != "well" else sys.exit())
print("up", flush=True)
while True:
    signal.sigtimedwait([], 0.01)  # pause() would miss a signal that comes just before it
"""


def python_service(lab, word):
    (lab.bug / "app.py").write_text(APP)
    service = f"{{run: {sys.executable} app.py {word}, ready: {{log: ^up}}}}"
    return f"services: {{s: {service}}}\nloop: [start: s, stop: s]\n"


def test_a_traceback_that_a_healthy_service_only_logs_is_no_finding(host):
    assert host.clean(python_service(host, "well"))["cycles"] == 2


@pytest.mark.parametrize("match", ["frames: [restore]", "text: 'ValueError: torn'", "kind: exit"])
def test_a_traceback_that_ends_a_service_is_its_one_finding(host, match):
    cell = host.cell(
        f"{python_service(host, 'torn')}builds: {{a: {{expect: fail, match: {{{match}}}}}}}"
    )
    (finding,) = cell["findings"]
    assert cell["outcome"] == "reproduced"
    assert facts(finding, "kind", "blame", "location") == ("crash", "restore", "app.py:4")


def test_two_exceptions_of_one_function_have_two_signatures(host):
    assert len({host.finding(python_service(host, word))["signature"] for word in "xy"}) == 2


def test_a_rust_panic_is_a_crash_only_if_it_ends_the_service(told):
    told.clean(service("cat rust-panic.txt >app.log; touch done; exec sleep 100"))
    finding = told.finding(service("head -n -1 rust-panic.txt >app.log; exit 101"))
    assert facts(finding, "kind", "blame") == ("crash", "pigeond::outbox::Outbox::close")


@pytest.mark.long
@pytest.mark.parametrize("start", ["systemctl restart memcached", "$ memcached -u nobody -m 16"])
def test_a_draft_from_a_report_about_a_debian_daemon_runs_with_no_edit(container, start):
    report = container.bug / "report.txt"
    report.write_text(
        f"# memcached dies on some restarts\n\nmemcached 1.6.18-1 on Debian 12\n\n{start}\n"
        "kernel: memcached[812]: segfault at 8 ip 000055d0c41a2e1a sp 00007ffc1b2a error 4\n"
    )
    assert main(["new", "--from", str(report), str(container.bug / "draft")]) == 0
    (cell,) = container.cells_of(container.bug / "draft", platforms=None, budget=4, cycles=None)
    assert (cell["outcome"], cell["findings"]) == ("not-reproduced", []), cell["message"]
    assert cell["cycles"] > 0


@pytest.mark.parametrize("rule", ["text: harmless", "frames: [probe]", "kind: crash"])
def test_an_ignored_traceback_does_not_hide_the_exit_after_it(host, rule):
    (host.bug / "app.py").write_text(
        "import sys, traceback\ndef probe(): raise ValueError('harmless')\n"
        "try: probe()\nexcept ValueError: traceback.print_exc()\nsys.exit(3)\n"
    )
    finding = host.finding(f"ignore: [{{{rule}}}]\nloop: [{sys.executable} app.py]")
    assert facts(finding, "kind", "status") == ("exit", 3)


HIDING = """\
import atexit, logging, multiprocessing, os, signal, sys, threading
way = os.environ["WAY"]
def tidy(error=KeyError):
    raise error("queue")
def stop(*_):
    if way in ("thread", "child", "another"):
        kind = multiprocessing.Process if way == "child" else threading.Thread
        helper = kind(target=tidy, args=[OSError] * (way == "another"))
        helper.start()
        helper.join()
    elif way == "at-exit":
        atexit.register(tidy)
    elif way == "logged":
        try:
            tidy()
        except KeyError:
            logging.exception("nothing to tidy")
    else:
        tidy()
    sys.exit()
if way == "status-0":
    atexit.register(os._exit, 0)
signal.signal(signal.SIGTERM, stop)
print("up", flush=True)
while True: signal.sigtimedwait([], 0.01)
"""


def fix_that_hides(lab, way):
    text = python_service(lab, way)
    (lab.bug / "app.py").write_text(HIDING)
    builds = f"builds: {{old: {{expect: fail, env: {{WAY: old}}}}, new: {{env: {{WAY: {way}}}}}}}"
    old, new = lab.cells(f"{text}{builds}", cycles=None)
    assert [facts(each, "kind", "blame") for each in old["findings"]] == [("crash", "tidy")]
    return new


@pytest.mark.parametrize("way", ["status-0", "thread", "child", "at-exit"])
def test_the_controls_exception_is_the_bug_whatever_the_exit_status(host, way):
    cell = fix_that_hides(host, way)
    assert cell["outcome"] == "still-fails"
    assert [each["blame"] for each in cell["findings"]] == ["tidy"]


def test_so_it_is_in_a_step(host):
    (host.bug / "app.py").write_text("def tidy():\n    raise KeyError('queue')\ntidy()\n")
    builds = "builds: {old: {expect: fail, env: {S: 1}}, new: {env: {S: 0}}}"
    cells = host.cells(f"loop: ['{sys.executable} app.py || exit $S']\n{builds}", cycles=None)
    assert [cell["outcome"] for cell in cells] == ["reproduced", "still-fails"]


def test_a_fix_that_catches_and_logs_it_gets_a_warning(host):
    cell = fix_that_hides(host, "logged")
    assert cell["outcome"] == "verified"
    assert ["logged `KeyError`" in each for each in cell["warnings"]] == [True]


def test_another_exception_of_that_function_is_not_the_bug(host):
    assert facts(fix_that_hides(host, "another"), "outcome", "warnings") == ("verified", [])


@pytest.mark.parametrize(
    "name",
    [
        *("backward-objects", "llvm-frames", "shell-zsh", "shell-fish", "gdb-pager"),
        *("kernel-power", "nginx-worker-signal", "redis-bug-report"),
        *("go-nil", "asan-use-after-free"),
    ],
)
def test_an_ignored_crash_that_a_log_only_quotes_does_not_hide_the_exit_after_it(host, name):
    (host.bug / "peer.txt").write_text(sample(name))
    finding = host.finding("ignore: [{kind: crash}]\nloop: ['cat peer.txt; exit 3']")
    assert facts(finding, "kind", "status") == ("exit", 3)
