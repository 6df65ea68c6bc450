import pytest

SERVICE = """
compile: {served: served.c}
fail_on: ['Assertion .* failed']
services: {s: {run: served, logs: [app.log*]}}
"""


def test_fail_on_sees_a_steps_output_without_its_last_newline(lab):
    finding = lab.finding("fail_on: [Assertion .* failed]\nloop: [printf 'Assertion x failed']")
    assert finding["kind"] == "log"
    assert finding["examples"][0]["line"] == "Assertion x failed"


@pytest.mark.parametrize(
    "command",
    [
        "echo Assertion x failed >>app.log",
        "echo Assertion x failed >app.log",
        "echo Assertion x failed >>app.log; mv app.log old; touch app.log",
        "mv app.log app.log.1; echo Assertion x failed >app.log",
        "echo Assertion x failed >>app.log; rm app.log",
        "echo Assertion x failed >>app.log; yes filler | head -n 1500000 >>app.log",
    ],
)
def test_a_line_is_found_whatever_happens_to_its_file(lab, command):
    setup = "setup: [yes an old line | head -n 9 >app.log]"
    finding = lab.finding(f"{SERVICE}{setup}\nloop: [start: s, '{command}']", cycles=1)
    assert finding["examples"][0]["line"] == "Assertion x failed"


def test_only_this_cycles_lines_count(lab):
    (lab.bug / "app.log").write_text("Assertion old failed\n")
    cell = lab.clean(f"{SERVICE}loop: [start: s, echo new >>app.log]")
    assert lab.log(cell, "app.log") == "new\n"


def test_a_failing_cycle_keeps_its_whole_logs(lab):
    cell = lab.cell(f"{SERVICE}loop: [start: s, 'seq 1000 >app.log; exit 1']")
    assert lab.log(cell, "app.log", cycle=2).split() == [str(n) for n in range(1, 1001)]
    assert lab.log(cell, "s.out", cycle=2) == "up\n"


def test_a_log_link_is_followed_inside_the_container(container, tmp_path):
    outside = tmp_path / "outside.log"
    outside.write_text("Assertion outside failed\n")
    steps = f"start: s, 'mkdir -p {tmp_path}; echo inside >{outside}; ln -s {outside} app.log'"
    cell = container.clean(f"{SERVICE}loop: [{steps}]", cycles=1)
    assert container.log(cell, "app.log") == "inside\n"
