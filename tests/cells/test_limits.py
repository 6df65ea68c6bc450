import pytest

READY = "ready: {log: never}, timeout: 300"
GREEDY = "compile: {greedy: greedy.c}\n"


@pytest.mark.parametrize(
    ("name", "most", "command"),
    [
        ("pids", "100", "greedy forks"),
        ("memory", "100MiB", "greedy eats"),
        ("log", "20MiB", "yes"),
        ("log", "20MiB", "yes >app.log"),
    ],
)
def test_a_subject_is_held_and_the_report_names_the_limit(lab, name, most, command):
    service = f"services: {{s: {{run: 'touch app.log; {command}', logs: [app.log], {READY}}}}}"
    rest = f"fail_on: [never]\nlimits: {{{name}: {most}}}\nloop: [start: s]"
    assert f"hit the {name} limit" in lab.error(f"{GREEDY}{service}\n{rest}")
    assert sum(path.stat().st_size for path in lab.run.path.rglob("*")) < 10 << 20


def test_a_log_that_is_cut_is_said_to_be(host):
    cell = host.clean("loop: ['yes | head -c 9000000']", cycles=1)
    assert "only a cycle's last 8 MiB are kept" in cell["notes"][0]


def test_a_subject_that_dumps_core_in_every_cycle_leaves_one(container):
    dump = 'mkdir -p /tmp/dumps; cd /tmp/dumps; greedy dumps; test -z "$(ls)"'
    cell = container.cell(f"{GREEDY}loop: ['{dump}']", cycles=20)
    assert [(finding["kind"], finding["count"]) for finding in cell["findings"]] == [("crash", 20)]
    assert len(list(container.folder(cell).rglob("core"))) == 1
    assert "The limit is one core" in next(container.folder(cell).glob("stacks/*")).read_text()


@pytest.mark.parametrize("planted", ["../out/step-loop-2.out", "../out/check", "saved", "folder"])
def test_a_link_in_the_container_reaches_no_file_of_the_host(container, tmp_path, planted):
    secret = tmp_path / "outside" / "file"
    secret.parent.mkdir()
    secret.write_text("the host's")
    target = secret.parent if planted == "folder" else secret
    setup = "setup: [mkdir folder, echo one >folder/file, echo two >saved]"
    plant = f"rm -rf {planted}; ln -s {target} {planted}"
    container.cell(f"{setup}\nloop: ['{plant}', 'echo a && echo b; false']")
    assert secret.read_text() == "the host's"
    written = (path for path in container.run.path.rglob("*") if path.is_file())
    assert not any(b"the host's" in path.read_bytes() for path in written)
