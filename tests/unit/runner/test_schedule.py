import random

import pytest

from ansible_collections.crashloop.lab.plugins.module_utils.cycle_rule import needed_against
from ansible_collections.crashloop.lab.plugins.module_utils.runner.runner import groups
from ansible_collections.crashloop.lab.plugins.module_utils.runner.schedule import Entry, Schedule

BATCH = 20


def simulate(control_rate, fixed_rate, seed=0, cycles=None, budget=10**6):
    """Drive the real schedule with cells whose cycles take a second and fail at a given rate."""
    draw = random.Random(seed).random
    control = Entry(expects_failure=True, is_control=True)
    fixed = Entry(expects_failure=False, controls=[control])
    turns = []
    for entry, until in Schedule([control, fixed], cycles, budget, 0.95).turns():
        turns.append("control" if entry is control else "fixed")
        for _ in range(BATCH):
            failed = draw() < (control_rate if entry is control else fixed_rate)
            entry.tally.add({"seconds": 1, "findings": [{}] * failed}, [{}])
            if failed or entry.tally.cycles == until or entry.tally.seconds >= budget:
                break
    return control.tally, fixed.tally, turns


@pytest.mark.parametrize("rate", [1, 0.3, 0.01])
def test_a_fixed_build_gets_the_cycles_of_the_rule_in_turns_with_its_control(rate):
    control, fixed, turns = simulate(rate, 0)
    assert control.matches == 10
    assert fixed.cycles == needed_against(control, 0.95)
    last_of_control = len(turns) - 1 - turns[::-1].index("control")
    assert turns[:last_of_control].count("fixed") >= 9


def test_cycles_is_a_minimum_for_both():
    control, fixed, _ = simulate(1, 0, cycles=200)
    assert (control.cycles, fixed.cycles) == (200, 200)


def test_a_build_that_still_fails_stops_at_once():
    assert simulate(1, 1)[1].cycles == 1


def test_the_budget_ends_a_control_that_never_fails():
    control, fixed, _ = simulate(0, 0, budget=500)
    assert (control.cycles, fixed.cycles) == (500, 99)


@pytest.mark.parametrize("rate", [0.5, 0.05])
@pytest.mark.parametrize(("remaining", "most"), [(1, 0), (0.1, 35)])
def test_a_poor_fix_is_seldom_left_clean(rate, remaining, most):
    """The rule allows 5% of 500 seeded trials for a tenfold reduction; 35 is that plus 2 sigma."""
    trials = [simulate(rate, rate * remaining, seed)[1] for seed in range(500)]
    assert sum(not tally.failures for tally in trials) <= most


def test_cells_tied_by_a_control_form_one_group():
    cells = [{"id": n, "controls": c} for n, c in {"a": "", "b": "c", "c": "", "d": "ce"}.items()]
    assert [[cell["id"] for cell in group] for group in groups(cells)] == [["a"], ["b", "c", "d"]]
