"""When a hold that outwaits the other threads ends, against a model of one such thread."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from ansible_collections.crashloop.lab.plugins.module_utils.model.sites import Order, Site
from ansible_collections.crashloop.lab.plugins.module_utils.sites import rest, timed_waits
from ansible_collections.crashloop.lab.plugins.module_utils.sites.breakpoints import Hit
from ansible_collections.crashloop.lab.plugins.module_utils.sites.ordering import Manner, Ordering
from ansible_collections.crashloop.lab.plugins.module_utils.sites.trace import Recorder
from ansible_collections.crashloop.lab.plugins.module_utils.tracer import procfs

MAIN, WORKER, SHELL = 1, 2, 3


class Subject:
    """A daemon whose worker is held in the stop step. The test says what its main thread does."""

    def __init__(self, monkeypatch):
        self.now, self.state, self.goes_on, self.waits = 0, b"S", False, 0
        self.place = (0x7000, 0x400)
        clock = SimpleNamespace(monotonic=lambda: self.now)
        for module in (rest, timed_waits):
            monkeypatch.setattr(module, "time", clock)
        monkeypatch.setattr(timed_waits, "_goes_on", lambda *_: self.goes_on)
        monkeypatch.setattr(timed_waits, "_waits_so_far", lambda _: str(self.waits))
        monkeypatch.setattr(procfs, "state", lambda *_: self.state)
        monkeypatch.setattr(procfs, "stack_and_counter", lambda _: self.place)
        monkeypatch.setattr(procfs, "running_seconds", lambda *_: 0)
        process = Mock(pid=MAIN, threads=[MAIN, WORKER], suspended=False, parent=None)
        self.space = Mock(process=process, bases={})
        self.tracer = Mock(is_held=lambda tid: tid == WORKER, trees=list)
        breakpoints, recorder = Mock(tracer=self.tracer, spaces={process: self.space}), Recorder()
        recorder.begin_step("stop")
        order = Order(Site("take"), Site("clear"), seconds=0)
        self.ordering = Ordering(breakpoints, recorder, [order], lambda site, *_: [site.function])
        self.ordering.manner = Manner(outwaits=lambda *_: True)
        self.ordering.arrived(Hit(self.space, WORKER, ("app", "take"), None))

    def is_held(self):
        self.ordering.look()
        return not self.tracer.end_hold.called


@pytest.fixture
def subject(monkeypatch):
    return Subject(monkeypatch)


def test_it_lasts_until_the_signal_has_woken_the_other_thread(subject):
    subject.ordering.before_signal(subject.space)
    assert subject.is_held()
    subject.ordering.at_signal()
    subject.goes_on = True
    assert subject.is_held()
    subject.goes_on = False
    assert not subject.is_held()


def test_it_lasts_until_the_other_thread_has_done_what_follows_a_long_wait(subject):
    subject.goes_on, subject.now, subject.waits = True, 3.5, 1
    assert subject.is_held()
    subject.now, subject.state, subject.waits = 4, b"t", 2
    assert subject.is_held()
    subject.state = b"S"
    assert not subject.is_held()


@pytest.mark.parametrize(("seconds", "waits"), [(5, 3), (31, 2)], ids=["polls", "limit"])
def test_it_lasts_through_a_further_wait_at_another_place(subject, seconds, waits):
    subject.goes_on, subject.now, subject.waits = True, 3.5, 1
    assert subject.is_held()
    subject.now, subject.waits, subject.place = 4, 2, (0x7000, 0x500)
    assert subject.is_held()
    subject.now, subject.waits = seconds, waits
    assert not subject.is_held()


def test_one_that_has_ended_while_the_signal_waited_does_not_count_for_that_step(subject):
    (state,) = subject.ordering.states
    subject.ordering.manner, subject.tracer.is_held = Manner(), lambda _: False
    subject.ordering.before_signal(subject.space)
    assert not subject.is_held()
    subject.ordering.at_signal()
    assert subject.ordering.verbs_held_in(state) == []


def test_it_lasts_while_a_stop_script_is_about_to_start_or_at_work(subject, monkeypatch):
    script, shell = Mock(is_subject=True, root=None, alive={}), Mock(threads=[SHELL], parent=None)
    subject.tracer.trees = lambda: [script]
    monkeypatch.setattr(timed_waits, "_goes_on", lambda _, tid, __: tid == SHELL)
    assert subject.is_held()
    script.root, script.alive = shell, {SHELL: shell}
    assert subject.is_held()
    script.alive = {}
    assert not subject.is_held()
