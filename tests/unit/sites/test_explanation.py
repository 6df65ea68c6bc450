"""Which cycle the lab describes after a failure under an order."""

import pytest

from ansible_collections.crashloop.lab.plugins.module_utils.model.sites import Order, Site
from ansible_collections.crashloop.lab.plugins.module_utils.sites.explanation import Narrator
from ansible_collections.crashloop.lab.plugins.module_utils.sites.observation import KnownCode
from ansible_collections.crashloop.lab.plugins.module_utils.sites.ordering import Ordering
from ansible_collections.crashloop.lab.plugins.module_utils.sites.search import Schedule
from ansible_collections.crashloop.lab.plugins.module_utils.sites.trace import Recorder


class Program:
    is_runtime = False


def held_once(*, is_met):
    recorder, program = Recorder(), Program()
    ordering = Ordering(None, recorder, [Order(Site("read"), Site("clear"), seconds=0.1)])
    (state,) = ordering.states
    state.held_at, state.is_met = (program, 18), is_met
    state.passed_at = (program, 32) if is_met else None
    return Schedule(recorder, [recorder, ordering])


@pytest.mark.parametrize("replays", [[False, True], [False, False, False]])
def test_a_replay_that_fails_without_its_order_does_not_cost_the_report_that_order(replays):
    crash = {"kind": "crash", "signal": "SIGSEGV", "process": "app"}
    narrator = Narrator(
        None, KnownCode(), [{"kind": ["crash"]}], lambda _: [crash], lambda at: {"line": at[1]}
    )
    left = iter(replays)
    report = narrator.explain(held_once(is_met=True), lambda _: held_once(is_met=next(left)))
    assert [(order["hold"], order["until"]) for order in report["order"]] == [
        ({"line": 18}, {"line": 32})
    ]
    assert list(left) == []


def test_a_second_site_that_was_passed_just_as_the_hold_began_is_reported():
    failed = held_once(is_met=False)
    (state,) = failed.held
    state.passed_at, state.is_abreast = (state.held_at[0], 32), True
    narrator = Narrator(None, KnownCode(), [], lambda _: [], lambda at: {"line": at[1]})
    (order,) = narrator.explain(failed, lambda _: held_once(is_met=False))["order"]
    assert (order["hold"], order["until"]) == ({"line": 18}, {"line": 32})
