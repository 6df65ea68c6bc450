"""The documentation of action/loop.py."""

DOCUMENTATION = """
module: loop
author: The crashloop maintainers
short_description: Run the cycles of every cell
description:
  - Starts the runner, which makes the containers, writes the journals and removes the containers.
  - Does not fail for a finding. M(crashloop.lab.verdict) does.
  - Refuses check mode.
options:
  run:
    description: A folder that M(crashloop.lab.plan) returned, or a list of them.
    type: raw
    required: true
"""

EXAMPLES = """
- name: Run the loop
  crashloop.lab.loop:
    run: "{{ plan_result.run }}"
"""

RETURN = """
{}
"""
