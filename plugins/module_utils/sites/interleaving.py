"""Picks the few steps of each thread that lead to a failure out of a trace with orders."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable

from ..model.sites import InterleavingStep, SiteFields
from .accesses import CALL, EXIT, FREE, LOCK, READ, UNLOCK, WRITE, Access, Named
from .address_space import AddressSpace
from .module import Point
from .operations import operation_at
from .ordering import ABREAST_SECONDS, OrderState
from .trace import Event, Thread

_AROUND = 2  # steps of the held thread before its hold, and after it
_MEANWHILE = 4  # steps of the other thread


def chosen_events(trace: list[Event], states: list[OrderState]) -> list[Event]:
    """Return each order's two events, and those around them that use the same things."""
    chosen = {event for event in trace if event.faults}
    for state in states:
        held, passed = _meeting(trace, state)
        if not held:
            continue
        chosen.add(held)
        if not passed:
            continue
        end = _time(held)
        own = [event for event in trace if event.actor == held.actor and event.verb != UNLOCK]
        other = [event for event in trace if event.actor == passed.actor and event.verb != UNLOCK]
        during = [event for event in other if held.arrived <= _time(event) <= end]
        before = _sharing([event for event in own if event.arrived < held.arrived], during)
        after = _sharing([event for event in own if event.arrived > held.arrived], during)
        near = [*before[-_AROUND:], held, *after[:_AROUND]]
        meanwhile = _sharing(during, near)
        chosen.update(near, meanwhile[-_MEANWHILE:], [passed])
        chosen.update([event for event in meanwhile if event.verb == FREE][:1])
        # What made the other thread go on may be something that the held one did not wait with.
        chosen.update(_sharing([e for e in other if e.arrived < held.arrived], [held])[-1:])
    for event in [event for event in chosen if event.faults]:
        earlier = (e for e in trace if e.verb == FREE and _time(e) < _time(event))
        chosen.update(_sharing(list(earlier), [event])[-1:])
    return [event for event in trace if event in chosen]


def describe(
    events: list[Event], states: list[OrderState], fields_of: Callable[[Point], SiteFields]
) -> list[InterleavingStep]:
    threads = _thread_names([event.thread for event in events], fields_of)
    holds = {state.held_at for state in states}
    numbers: dict[Hashable, int] = {}
    steps = []
    for event in events:
        does = event.verb if event.verb in (READ, WRITE, FREE, LOCK, UNLOCK, EXIT) else CALL
        thread = threads[event.thread] + (", in a handler" if event.in_handler else "")
        step = InterleavingStep(thread=thread, does=does)
        if callee := operation_at(event.point).callee:
            step["callee"] = callee
        if name := _object_name(event, events, numbers):
            step["object"] = name
        if event.point in holds and (event.is_held or not event.passed):
            step["held"] = True
        if event.faults:
            step["faults"] = True
        steps.append({**fields_of(event.point), **step})
    return steps  # type: ignore[return-value]


def _time(event: Event) -> float:
    return event.passed or math.inf


def _meeting(trace: list[Event], state: OrderState) -> tuple[Event | None, Event | None]:
    """Return the order's last hold during which its second site was passed, and that passing."""
    holds = [e for e in trace if e.point == state.held_at and (e.is_held or not e.passed)]
    passings = [event for event in trace if event.point == state.passed_at]
    early = 0 if state.is_met else ABREAST_SECONDS
    for held in reversed(holds):
        for event in passings:
            if event.actor != held.actor and held.arrived - early <= _time(event) <= _time(held):
                return held, event
    return (holds[-1] if holds else None), None


def _sharing(events: list[Event], others: list[Event]) -> list[Event]:
    """Return the latest of the events at each site that conflict with any of the others."""
    others = list({(event.point, event.accesses): event for event in others}.values())
    distinct = {(event.point, event.accesses): event for event in events}.values()
    latest = {e.point: e for e in distinct if any(map(e.conflicts_with, others))}
    return sorted(latest.values(), key=lambda event: event.arrived)


def _thread_names(
    threads: list[Thread], fields_of: Callable[[Point], SiteFields]
) -> dict[Thread, str]:
    """Name each thread by the first function that it was seen in, and tell equal names apart."""
    names: dict[Thread, str] = {}
    has_processes = len({thread.process for thread in threads}) > 1
    for thread in dict.fromkeys(threads):
        name = "main"
        if thread.tid != thread.process.pid:
            own = (event for event in thread.events if not event.point[0].is_runtime)
            name = fields_of(next(own, thread.events[0]).point).get("function") or "thread"
        if has_processes:
            name = thread.process.name + ("" if name == "main" else f": {name}")
        alike = sum(other.partition(" #")[0] == name for other in names.values())
        names[thread] = f"{name} #{alike + 1}" if alike else name
    return names


def _object_name(event: Event, events: list[Event], numbers: dict[Hashable, int]) -> str | None:
    """Return the name of what the event shares with another. Nameless memory gets a number."""
    for access in event.accesses:
        shared = (a for e in events if e is not event for a in e.accesses)
        alike = [other for other in shared if other.conflicts_with(access._replace(writes=True))]
        if isinstance(access.realm, Named):
            if alike and access.realm.name:
                return f"{access.realm.kind} {access.realm.name}"
        elif variable := _variable(access):
            return variable
        elif alike:
            largest = max([access, *alike], key=lambda other: other.size)
            number = numbers.setdefault((largest.realm, largest.start), len(numbers) + 1)
            return f"memory #{number}"
    return None


def _variable(access: Access) -> str | None:
    modules = access.realm.loaded.items() if isinstance(access.realm, AddressSpace) else ()
    for module, base in modules:
        if module.is_variable(offset := access.start - base):
            return module.variable_at(offset) or f"{module.name}+{offset:#x}"
    return None
