"""Which thread is which from cycle to cycle, and which of them the check for a time-out pauses."""

import itertools
from unittest.mock import Mock

import pytest

from ansible_collections.crashloop.lab.plugins.module_utils.sites.timers import TimerCheck
from ansible_collections.crashloop.lab.plugins.module_utils.sites.trace import Birth, Recorder

MAIN, WORKER, WATCHDOG, CHILD = 10, 11, 12, 13


@pytest.mark.parametrize("starting", list(itertools.permutations([WORKER, WATCHDOG])))
def test_threads_are_ranked_as_they_were_made_whichever_starts_first(starting):
    process, recorder = Mock(pid=MAIN, threads={MAIN, WORKER, WATCHDOG}), Recorder()
    for tid in (CHILD, WORKER, WATCHDOG):
        recorder.created(process, MAIN, tid)
    for tid in starting:
        recorder.started(Mock(process=process), tid)
    assert [recorder.birth_of(process, tid).rank for tid in (MAIN, WORKER, WATCHDOG)] == [0, 1, 2]


def visit(thread, site, step=1, gap=0.0):
    return Mock(
        thread=Mock(birth=Birth("app", thread)),
        point=site,
        step=step,
        arrived=0,
        following=Mock(arrived=gap),
    )


def resting_places(stays, trace):
    failed = Mock(steps=[None, "start"], stays=lambda: stays)
    check = TimerCheck(None, None, None)
    check.observe = lambda: Mock(steps=[None, "start", "stop"], trace=lambda: trace)
    return {(event.point, event.step) for event in check._resting_places(failed, None)}


def test_the_worker_is_paused_too_where_its_watchdog_has_stood_a_little_longer():
    stays = {visit(WORKER, "flush"): 0.2, visit(WATCHDOG, "look"): 0.21, visit(MAIN, "puts"): 0.001}
    trace = [visit(WORKER, "nap"), visit(WATCHDOG, "doze"), visit(MAIN, "sigwait")]
    assert resting_places(stays, trace) == {("nap", 1), ("doze", 1)}


def test_no_pause_is_put_into_a_step_that_the_failing_cycle_has_not_come_to():
    trace = [visit(WORKER, "nap", gap=0.01), visit(WORKER, "nap", step=2, gap=0.02)]
    assert resting_places({visit(WORKER, "flush"): 0.2}, trace) == {("nap", 1)}
