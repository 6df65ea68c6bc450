import re

import yaml

from tests import tools
from tests.support import ROOT, run


def test_the_workflow_passes_actionlint(tmp_path):
    workflow = ROOT / ".github/workflows/molecule.yml"
    done = run(tools.actionlint(), workflow)
    assert done.returncode == 0, done.stdout
    (tmp_path / "wrong.yml").write_text(workflow.read_text().replace("runs-on", "runs_on"))
    assert run(tools.actionlint(), tmp_path / "wrong.yml").returncode == 1


def test_the_manuals_playbook_calls_the_roles_as_the_scenario_does():
    blocks = re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text())
    own = yaml.safe_load((ROOT / "molecule/roles/converge.yml").read_text())[0]["roles"]
    assert yaml.safe_load(blocks[1])[0]["roles"] == [*own, "crashloop.lab.verdict"]


def test_the_gitlab_example_publishes_what_the_scenario_writes():
    job = yaml.safe_load((ROOT / "docs/gitlab-ci.yml").read_text())["molecule"]
    inventory = (ROOT / "molecule/default/inventory.yml").read_text()
    assert job["artifacts"]["when"] == "always"
    assert job["artifacts"]["reports"]["junit"].partition("/*")[0] in inventory
