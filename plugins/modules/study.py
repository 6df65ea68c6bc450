"""The documentation of action/study.py."""

DOCUMENTATION = """
module: study
author: The crashloop maintainers
short_description: Perform the comparison, the bisection or the shrinking that a run was planned for
description:
  - Provisions and runs one probe after another, each chosen by what the earlier ones showed.
  - Does not fail for an answer that is inconclusive. M(crashloop.lab.verdict) does.
  - Refuses check mode.
options:
  run:
    description: A folder that M(crashloop.lab.plan) returned, or a list of them.
    type: raw
    required: true
  lab_host:
    description: What M(crashloop.lab.lab_host) returned for the controller, if that runs cells.
    type: dict
    default: {}
"""

EXAMPLES = """
- name: Perform the study
  crashloop.lab.study:
    run: "{{ plan_result.run }}"
    lab_host: "{{ lab_host_result }}"
"""

RETURN = """
{}
"""
