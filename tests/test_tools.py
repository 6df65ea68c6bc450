"""`./lab test` runs this first, as two jobs cannot use the package manager at once."""

import pytest

from tests import tools


def test_containers_can_run(lab_host):
    assert lab_host.problem is None


@pytest.mark.parametrize("program", tools.PACKAGES)
def test_a_tool_is_there(program):
    assert tools.install(program)
