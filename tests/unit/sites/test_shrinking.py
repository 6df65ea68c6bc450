"""What shrinking makes of a failure, against models that say how each cycle under an order ends."""

import itertools

import pytest

from ansible_collections.crashloop.lab.plugins.module_utils.model.sites import Order, Site
from ansible_collections.crashloop.lab.plugins.module_utils.sites import search
from ansible_collections.crashloop.lab.plugins.module_utils.sites.observation import KnownCode
from ansible_collections.crashloop.lab.plugins.module_utils.sites.ordering import OrderState
from ansible_collections.crashloop.lab.plugins.module_utils.sites.pairs import PairTable
from ansible_collections.crashloop.lab.plugins.module_utils.sites.shrinking import (
    Outcome,
    Shrinking,
    Shrunk,
)

RACE = Order(Site("test_flag"), Site("clear_flag"), seconds=0.1)
HELD = ("app", 1)


def shrink(cycle, first):
    """Return what shrinking comes to, if `cycle` gives the outcome under each trial's orders."""
    trials = Shrinking(PairTable(), usual_rate=0).run(first)
    try:
        trial = next(trials)
        while True:
            trial = trials.send(cycle(trial.orders))
    except StopIteration as end:
        return end.value


def stop_after(gap, orders, *, fails=True):
    """Return a cycle in which the second site comes after `gap` seconds."""
    states = [OrderState(order, held_at=HELD) for order in orders]
    for state in states:
        if state.order.seconds >= gap:
            state.is_met, state.waited = True, gap
    return Outcome(fails and any(state.is_met for state in states), gap + 0.1, states, None)


@pytest.mark.parametrize("unlucky", [None, 1])
def test_a_hold_grows_to_the_longer_of_two_gaps_although_a_long_one_once_failed_to_help(unlucky):
    gaps, numbers = itertools.cycle([1, 1, 0.01]), itertools.count()

    def cycle(orders):
        return stop_after(next(gaps), orders, fails=next(numbers) != unlucky)

    shrunk = shrink(cycle, stop_after(0.01, [RACE]))
    assert (shrunk.rate, shrunk.is_steady) == (1, True)
    assert shrunk.orders[0].seconds > 1


@pytest.mark.parametrize("is_abreast", [True, False])
def test_an_order_whose_second_site_comes_just_as_its_hold_begins_has_both_sides(is_abreast):
    def cycle(orders):
        states = [OrderState(order, held_at=HELD, is_abreast=is_abreast) for order in orders]
        return Outcome(bool(states), 0.1, states, None)

    assert shrink(cycle, cycle([RACE])).has_both_sides is is_abreast


def test_a_search_whose_orders_were_not_confirmed_shrinks_its_next_failure(monkeypatch):
    results = [Shrunk([RACE], 1, is_steady=True), Shrunk([RACE], 0.96, is_steady=True)]
    left = list(results)

    def shrinking(*_):
        yield from ()
        return left.pop(0)

    def failing_cycle():
        yield None
        return Outcome(True, 0.1, [], None)

    control = search.SiteSearch(None, KnownCode(), [], "seed")
    monkeypatch.setattr(Shrinking, "run", shrinking)
    monkeypatch.setattr(control, "_observe", failing_cycle)
    cycles = control.cycles()
    next(cycles)
    for result in results:
        next(cycles)
        assert control.shrunk is result
