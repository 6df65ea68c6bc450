"""Which cycles let a strategy count a pair as withstood."""

import dataclasses
import random
from types import SimpleNamespace

import pytest

from ansible_collections.crashloop.lab.plugins.module_utils.model.sites import Order, Site
from ansible_collections.crashloop.lab.plugins.module_utils.sites import search
from ansible_collections.crashloop.lab.plugins.module_utils.sites.conflicts import Rank
from ansible_collections.crashloop.lab.plugins.module_utils.sites.observation import KnownCode
from ansible_collections.crashloop.lab.plugins.module_utils.sites.pairs import (
    SHORTEST_SECONDS,
    Concern,
    Pair,
    PairTable,
    Races,
)
from ansible_collections.crashloop.lab.plugins.module_utils.sites.strategies import (
    interrupting,
    outwaiting,
    prolonging,
    reversal,
)
from ansible_collections.crashloop.lab.plugins.module_utils.sites.strategies.strategy import Pace
from ansible_collections.crashloop.lab.plugins.module_utils.sites.trace import Birth, Recorder

PACE = Pace(mean=1, longest=1)


def add_pairs(table, count, concern):
    """Add pairs that follow each other in time, so that one cycle can try several."""
    for number in range(len(table.pairs), len(table.pairs) + count):
        order = Order(Site(f"hold{number}"), Site(f"until{number}"), seconds=0.5)
        pair = Pair(
            order,
            points=(),
            rank=Rank.UNGUARDED,
            is_runtime=False,
            step="stop",
            threads=("worker", "main"),
            passer=Birth("app", 0),
            span=(number, number + 0.5),
            concern=concern,
            is_at_failure=concern is Concern.FAILING,
        )
        table.enter(pair)
    return table


def run_cycle(strategy, *, comes_in=("stop",), is_in_time=True):
    """Run a cycle in which a thread comes to each site in these steps, and return its holds."""
    recorder = Recorder()
    ordering = strategy.schedule(recorder, PACE)
    for verb in (verb for verb in comes_in if verb not in ordering.manner.spared):
        recorder.begin_step(verb)
        for state in ordering.states:
            state.held_at = ("app", 1)
            state.held_in.add(len(recorder.steps) - 1)
        if not is_in_time:
            break
    strategy.review(is_in_time=is_in_time)
    return [state.order.seconds for state in ordering.states]


def single_pass(kind, meeting_steps):
    table = add_pairs(PairTable(), 1, Concern.FAILING)
    (pair,) = table.pairs.values()
    pair.meeting_steps, pair.interruption = meeting_steps, pair.order
    return kind(None, table, random.Random(1))


def thorough_reversal(table):
    strategy = reversal.Reversal(None, table, random.Random(1))
    strategy.is_thorough = True
    return strategy


def test_pairs_whose_holds_used_up_a_time_out_are_tried_again_one_by_one():
    table = add_pairs(PairTable(), 2, Concern.CHANGED)
    strategy = thorough_reversal(table)
    assert run_cycle(strategy, is_in_time=False) == [0.5, 0.5]
    for still_owed in (2, 1):
        assert sum(pair.is_owed for pair in table.pairs.values()) == still_owed
        assert run_cycle(strategy) == [0.5]
    assert not table.has_new()


@pytest.mark.parametrize(("longest", "hold"), [(0.01, 0.02), (1, 0.5)])
def test_a_first_hold_may_be_as_long_as_the_cycles_that_wait_for_a_timer(longest, hold):
    strategy = reversal.Reversal(None, add_pairs(PairTable(), 1, Concern.NONE), random.Random(1))
    (state,) = strategy.schedule(Recorder(), Pace(0.01, longest)).states
    assert state.order.seconds == hold


@pytest.mark.parametrize(("longest", "hold"), [(0.01, 0.015), (1, 0.5)])
def test_a_quick_cycle_does_not_shorten_the_holds_that_a_slow_one_needs(longest, hold):
    table = add_pairs(PairTable(), 1, Concern.NONE)
    (pair,) = table.pairs.values()
    races = Races([])
    races.reversals = lambda: [SimpleNamespace(order=pair.order._replace(seconds=0.015))]
    table.take_times(races, cycle_seconds=0.02, longest_cycle=longest)
    assert pair.order.seconds == hold


def test_a_hold_that_uses_up_a_time_out_gets_shorter_until_it_cannot():
    table = add_pairs(PairTable(), 1, Concern.CHANGED)
    strategy, holds = thorough_reversal(table), []
    while table.has_new():
        holds += run_cycle(strategy, is_in_time=False)
    assert holds == [0.5, 0.125, 0.03125, 0.0078125, SHORTEST_SECONDS]


@pytest.mark.parametrize("is_held_at_last", [True, False])
def test_a_site_that_no_thread_came_to_has_not_been_outwaited(is_held_at_last):
    table = add_pairs(PairTable(), 1, Concern.FAILING)
    strategy = outwaiting.Outwaiting(None, table, random.Random(1))
    (pair,) = table.pairs.values()
    for _ in range(3 if is_held_at_last else pair.most_misses - 1):
        run_cycle(strategy, comes_in=())
    assert list(strategy.untried(only_owed=True).values()) == [pair]
    run_cycle(strategy, comes_in=["stop"] if is_held_at_last else ())
    assert not strategy.untried(only_owed=True)


@pytest.mark.parametrize("kind", [outwaiting.Outwaiting, interrupting.Interrupting])
def test_a_hold_that_was_over_before_the_step_of_the_race_does_not_finish_a_trial(kind):
    strategy = single_pass(kind, {"stop"})
    run_cycle(strategy, comes_in=["start"])
    assert strategy.untried(only_owed=True)
    run_cycle(strategy, comes_in=["start", "stop"])
    assert not strategy.untried(only_owed=True)


def test_a_controls_order_is_prolonged_until_its_hold_has_met_the_step_of_its_race():
    table = add_pairs(PairTable(), 2, Concern.FAILING)
    for offset, pair in enumerate(table.pairs.values()):
        pair.points, pair.meeting_steps = (("app", offset),), {"stop"} if offset else set()
    early, late = (pair.order for pair in table.pairs.values())
    strategy = prolonging.Prolonging(None, table, random.Random(1))
    strategy.orders = early, late
    strategy.find = lambda site, *_: [int(site == late.hold)]
    while early in strategy.untried(only_owed=True):
        run_cycle(strategy, comes_in=["start"])
    run_cycle(strategy, comes_in=["start"])
    assert list(strategy.untried(only_owed=True)) == [late]
    run_cycle(strategy, comes_in=["start", "stop"])
    assert not strategy.untried(only_owed=True)


def test_a_site_is_outwaited_at_any_visit_although_another_pair_waits_for_a_later_one():
    strategy = single_pass(outwaiting.Outwaiting, {"stop"})
    (plain,) = strategy.untried(only_owed=True).values()
    order = plain.order._replace(after=Site("caller"), seconds=9)
    later = strategy._table.enter(dataclasses.replace(plain, order=order))
    assert list(strategy.untried(only_owed=True).values()) == [plain, later]


def test_the_signal_waits_for_a_thread_that_has_stayed_away_from_the_step_of_its_race():
    strategy = single_pass(outwaiting.Outwaiting, {"stop"})
    assert not strategy.schedule(Recorder(), PACE).manner.delays_signals
    run_cycle(strategy, comes_in=())
    assert strategy.schedule(Recorder(), PACE).manner.delays_signals


def test_a_trial_is_owed_again_once_the_threads_are_seen_to_meet_in_a_further_step():
    meeting_steps = set()
    strategy = single_pass(outwaiting.Outwaiting, meeting_steps)
    run_cycle(strategy, comes_in=["start"])
    assert not strategy.untried(only_owed=True)
    meeting_steps.add("stop")
    assert strategy.untried(only_owed=True)
    assert strategy.schedule(Recorder(), PACE).manner.delays_signals


@pytest.mark.parametrize("kind", [outwaiting.Outwaiting, interrupting.Interrupting])
def test_the_steps_in_which_a_hold_has_used_up_a_time_out_are_spared_one_by_one(kind):
    strategy = single_pass(kind, {"start", "stop"})
    for spared in ({"start"}, {"start", "run"}):
        run_cycle(strategy, comes_in=["start", "run", "stop"], is_in_time=False)
        assert strategy.schedule(Recorder(), PACE).manner.spared == spared
    run_cycle(strategy, comes_in=["start", "run", "stop"])
    assert not strategy.untried(only_owed=True)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (outwaiting.Outwaiting, [0.5]),
        (interrupting.Interrupting, [0.5, 0.125, 0.03125, 0.0078125, SHORTEST_SECONDS]),
    ],
)
def test_a_time_out_in_the_step_of_the_race_shortens_a_hold_that_has_a_length(kind, expected):
    strategy, holds = single_pass(kind, {"stop"}), []
    while strategy.untried(only_owed=True):
        holds.append(run_cycle(strategy, is_in_time=False)[0])
    assert holds == expected


def test_a_long_search_of_a_fix_lets_off_changed_code_but_nothing_of_the_failure():
    fix = search.SiteSearch(None, KnownCode(), [], "seed")
    fix.lead, fix.observations = search.Lead(), 3
    add_pairs(add_pairs(fix._table, 100, Concern.CHANGED), 2, Concern.FAILING)
    for pair in list(fix._table.pairs.values())[:40]:
        pair.is_tried = True
    assert fix.owed == 60 + 2 + 2
    fix._reversal.seconds = 3600
    assert fix.owed == 2 + 2  # each is to be reversed, and to be outwaited


def test_a_long_search_of_a_fix_owes_every_trial_in_the_code_of_the_failure():
    fix = search.SiteSearch(None, KnownCode(), [], "seed")
    fix.lead, fix.observations = search.Lead(), 3
    for pair in add_pairs(fix._table, 50, Concern.FAILING).pairs.values():
        pair.is_tried, pair.interruption = True, pair.order
    assert fix.owed == 50 + 50
    fix._reversal.seconds = 3600
    for owed in range(50 + 50, 0, -1):
        assert fix.owed == owed
        run_cycle(fix._next_strategy())
    assert fix.owed == 0


@pytest.mark.parametrize(
    ("seconds", "may_see_more", "observes"),
    [(30, False, True), (3600, True, True), (3600, False, False)],
)
def test_a_long_search_of_a_fix_pays_its_debt_once_observing_adds_little(
    seconds, may_see_more, observes
):
    fix = search.SiteSearch(None, KnownCode(), [], "seed")
    fix.lead, fix.observations = search.Lead(), 3
    add_pairs(fix._table, 2, Concern.FAILING)
    fix._reversal.seconds, fix._may_see_more = seconds, may_see_more
    assert fix._is_observation_due() is observes


@pytest.mark.parametrize(("seconds", "holds"), [(1, [0.5, 1, 2]), (30, [0.5])])
def test_a_quick_search_of_a_fix_has_three_rounds_with_ever_longer_holds(seconds, holds):
    fix = search.SiteSearch(None, KnownCode(), [], "seed")
    fix.lead, fix.observations = search.Lead(), 9
    fix._reversal.seconds, fix._reversal.is_thorough = seconds, True
    add_pairs(fix._table, 1, Concern.FAILING)
    reversals = []
    while fix.owed:
        assert fix.owed == 2
        reversals += run_cycle(fix._reversal)
        run_cycle(fix._next_strategy())
        fix._consider_round()
    assert reversals == holds
