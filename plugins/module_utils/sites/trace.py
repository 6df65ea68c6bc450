"""Records what each thread does at the breakpoints of one cycle, and in which sequence."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import NamedTuple

from ..tracer import procfs
from ..tracer.processes import Process
from ..tracer.registers import Registers
from .accesses import EXIT, JOIN, LOCK, SEND, UNLOCK, Access, Effect, Realms, effect_of
from .address_space import AddressSpace
from .breakpoints import Hit, Script
from .module import Module, Point
from .operations import operation_at

_STACK_SPAN = 1 << 20  # stack pointers that are further apart lie in different stacks


class Birth(NamedTuple):
    """What tells a thread from the others in every cycle."""

    program: str
    rank: int  # among the threads of its process, of which the first has 0


@dataclass(eq=False)
class Thread:
    """One thread of the subject, as far as its events show it."""

    space: AddressSpace
    tid: int
    birth: Birth
    events: list[Event] = field(default_factory=list)
    locks: dict[Access, Event] = field(default_factory=dict)  # with their acquisitions
    calls: list[Event] = field(default_factory=list)  # that have not returned
    handler_stack: int | None = None  # where a signal has interrupted it
    sender: Event | None = None  # that may have sent that signal
    # For each thread that it follows by a creation or a join, the time up to which it does.
    follows: dict[int, float] = field(default_factory=dict)
    # The threads from which it stems, each with the time at which that forked or executed anew.
    forebears: dict[Birth, float] = field(default_factory=dict)

    @property
    def process(self) -> Process:
        return self.space.process


@dataclass(eq=False)
class Event:
    """One visit of a thread to a site."""

    thread: Thread
    point: Point
    verb: str
    accesses: tuple[Access, ...]
    step: int  # counts the steps of the cycle
    stack: int
    arrived: float
    caller: Event | None
    locks: dict[Access, Event]  # which it holds, or is about to take
    follows: dict[int, float]
    in_handler: bool
    sender: Event | None  # of the handler's signal
    passed: float | None = None  # stays None if the cycle ended first
    following: Event | None = None  # in its thread
    is_held: bool = False
    faults: bool = False

    @property
    def actor(self) -> tuple[Thread, bool]:
        """Return who acts. A handler races with the code that it interrupts."""
        return self.thread, self.in_handler

    @property
    def context(self) -> tuple[Point, Point | None]:
        """Return its site, and that of the call which has led there."""
        return self.point, self.caller.point if self.caller else None

    def conflicts_with(self, other: Event) -> bool:
        return any(own.conflicts_with(theirs) for own in self.accesses for theirs in other.accesses)


class Recorder(Script):
    """Makes an event of each hit. It sets breakpoints only where a process exits."""

    def __init__(self) -> None:
        self.steps: list[str | None] = [None]
        self.threads: dict[int, Thread] = {}
        self.exits: set[Point] = set()
        self._events: list[Event] = []
        self._creations: dict[int, dict[int, float]] = {}
        self._born: dict[Process, list[int]] = {}  # its threads but the first, oldest first
        self._forebears: dict[int, dict[Birth, float]] = {}
        self._realms = Realms()
        self._sender: Event | None = None
        self._faulted_at = 0.0

    def latest(self, tid: int) -> Event:
        return self.threads[tid].events[-1]

    def birth_of(self, process: Process, tid: int) -> Birth:
        born = self._born.get(process, [])
        return Birth(process.name, born.index(tid) + 1 if tid in born else 0)

    def trace(self) -> list[Event]:
        """Return the events in the sequence that they passed, and then those that never did."""
        return sorted(self._events, key=lambda event: (not event.passed, event.passed or 0))

    def stays(self) -> dict[Event, float]:
        """Return how long a thread has stood at the site of each event.

        A thread that never went on has stood there until the subject's last event or fault.
        """
        end = max([self._faulted_at, *(event.arrived for event in self._events)])
        return {
            event: (event.passed or end) - event.arrived
            for event in self._events
            if event.passed or not event.following
        }

    def longest_stay(self) -> tuple[float, Event | None]:
        """Return the longest time that a thread has stood at a site, and that event."""
        stays = ((seconds, event) for event, seconds in self.stays().items())
        return max(stays, key=lambda stay: stay[0], default=(0, None))

    def needs(self, module: Module) -> set[int]:
        return {offset for owner, offset in self.exits if owner is module}

    def mapped(self, space: AddressSpace, module: Module) -> None:
        offsets = [start for start in module.named("_exit") if start in module.functions]
        self.exits.update((module, offset) for offset in offsets)
        space.arm(module, offsets)

    def begin_step(self, verb: str | None) -> None:
        self.steps.append(verb)

    def started(self, space: AddressSpace, tid: int) -> None:
        self._rank(space.process, tid)

    def created(self, process: Process, creator: int, tid: int) -> None:
        self._rank(process, tid)
        inherited = self._creations.get(creator, {})
        if thread := self.threads.get(creator):
            inherited = thread.follows
            self._realms.expect_change(thread.space)
        self._creations.setdefault(tid, {}).update({**inherited, creator: time.monotonic()})
        birth = self.birth_of(process, creator)
        forebears = {**self._forebears.get(creator, {}), birth: time.monotonic()}
        self._forebears.setdefault(tid, {}).update(forebears)

    def executed(self, process: Process, former_name: str) -> None:
        """Make the former program a forebear. Any of its threads may have called execve."""
        threads = 1 + len(self._born.pop(process, ()))
        former = (Birth(former_name, rank) for rank in range(threads))
        forebears = self._forebears.get(process.pid, {})
        self._forebears[process.pid] = {**forebears, **dict.fromkeys(former, time.monotonic())}

    def signalled(self, space: AddressSpace, tid: int, number: int) -> None:
        if not procfs.catches(tid, number):
            return
        thread, registers = self._thread(space, tid), Registers(tid)
        thread.handler_stack, thread.sender = registers.stack, self._sender
        for event in thread.events[-1:]:
            if space.point_at(registers.counter) == event.point:
                event.passed = None  # the handler comes first

    def arrived(self, hit: Hit) -> None:
        self.stood(hit)
        if hit.space.process.faults:  # what a crash's handler does is no cause of it
            self._events.pop()

    def stood(self, hit: Hit) -> None:
        thread, stack = self._thread(hit.space, hit.tid), hit.registers.stack
        operation = operation_at(hit.point)
        is_exit = hit.point in self.exits
        effect = Effect(EXIT) if is_exit else effect_of(hit, operation, self._realms)
        if thread.handler_stack and 0 <= stack - thread.handler_stack < _STACK_SPAN:
            thread.handler_stack = thread.sender = None
        while thread.calls and _has_returned(thread.calls[-1], hit):
            thread.calls.pop()
        event = Event(
            thread,
            hit.point,
            effect.verb,
            effect.accesses,
            step=len(self.steps) - 1,
            stack=stack,
            arrived=time.monotonic(),
            caller=thread.calls[-1] if thread.calls else None,
            locks=thread.locks,
            follows=thread.follows,
            in_handler=bool(thread.handler_stack),
            sender=thread.sender,
        )
        if thread.events:
            thread.events[-1].following = event
        thread.events.append(event)
        self._events.append(event)
        if operation.is_call and not operation.is_tail_call:
            thread.calls.append(event)
        self._synchronise(event, effect)

    def left(self, hit: Hit) -> None:
        event = self.latest(hit.tid)
        event.passed, event.is_held = time.monotonic(), bool(hit.seconds)
        if event.verb in (SEND, EXIT):
            self._sender = event

    def faulted(self, tid: int, point: Point | None) -> None:
        self._faulted_at = self._faulted_at or time.monotonic()
        if tid in self.threads and self.threads[tid].events:
            self.latest(tid).faults = self.latest(tid).point == point

    def _rank(self, process: Process, tid: int) -> None:
        """Rank a thread at the first news of it. Threads may start in another order than made."""
        born = self._born.setdefault(process, [])
        if tid != process.pid and tid in process.threads and tid not in born:
            born.append(tid)

    def _thread(self, space: AddressSpace, tid: int) -> Thread:
        thread = self.threads.get(tid)
        if not thread or thread.space is not space:  # it has executed another program
            follows = self._creations.setdefault(tid, {})
            birth = self.birth_of(space.process, tid)
            forebears = self._forebears.setdefault(tid, {})
            thread = Thread(space, tid, birth, follows=follows, forebears=forebears)
            self.threads[tid] = thread
        return thread

    def _synchronise(self, event: Event, effect: Effect) -> None:
        """Follow locks and joins. Events share their tables, so each change makes a new one."""
        thread = event.thread
        if event.verb in (LOCK, UNLOCK) and event.accesses:
            lock = event.accesses[0]._replace(writes=True)
            thread.locks = {held: taken for held, taken in thread.locks.items() if held != lock}
            if event.verb == LOCK:
                event.locks = thread.locks = {**thread.locks, lock: event}
        elif event.verb == JOIN and (joined := self._named(thread.space, effect.argument)):
            thread.follows = {**joined.follows, **thread.follows, joined.tid: float("inf")}

    def _named(self, space: AddressSpace, handle: int) -> Thread | None:
        """Return the thread of a pthread_t, which points just above that thread's stack."""
        threads = (t for t in reversed(self.threads.values()) if t.space is space and t.events)
        below = [t for t in threads if 0 < handle - t.events[0].stack < _STACK_SPAN]
        return min(below, key=lambda t: (handle - t.events[0].stack) >> 14, default=None)


def _has_returned(call: Event, hit: Hit) -> bool:
    """Return whether a thread is back from a call. On aarch64 a callee may share its stack."""
    if hit.registers.stack != call.stack:
        return hit.registers.stack > call.stack
    module, offset = hit.point
    return module is call.point[0] and module.function_at(offset) == module.function_at(
        call.point[1]
    )
