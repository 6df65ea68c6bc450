"""Puts a condition's sites into effect in one container, cycle by cycle."""

from __future__ import annotations

import math
import random
import statistics
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass

from ..model.failing_code import WATCHED_CYCLES
from ..model.faults import Fault
from ..model.findings import Finding, accepts, has_timed_out, top_frames
from ..model.journal import CycleEntry
from ..model.orders import BatchOrder, CellOrder, SiteNews
from ..model.sites import UNUSABLE, Order, Site, SiteFields, SiteReport
from ..perturb.condition import SWEEP, Condition
from ..perturb.kinds.fault import OneFault
from ..perturb.kinds.orders import Orders
from ..perturb.kinds.site_holds import SiteHolds
from ..perturb.kinds.untraced import Untraced
from ..postmortem.files import ModuleStore
from ..sandbox.base import Sandbox
from . import mapping
from .breakpoints import Breakpoints, Script
from .entries import EntryWatch
from .explanation import Narrator
from .given import GivenSites
from .holding import Holder
from .module import Point
from .observation import KnownCode
from .ordering import Ordering
from .search import CycleResult, Lead, Schedule, SiteSearch
from .shrinking import Shrunk
from .sources import with_source
from .strategies.strategy import Pace
from .timers import SHORTEST_TIMEOUT, TimerCheck, may_be_timeout
from .trace import Recorder

_PACE_CYCLES = 9
_WATCH_GAP = 4  # cycles, once the first have not entered all of a failing stack
# Shrinking repeats a hang dozens of times. So it takes a step to hang once that has had the time of
# this many clean cycles and these seconds, and is stuck where the whole time-out has found it.
_STUCK_CYCLES, _STUCK_SECONDS = 3, 0.2
_TIMEOUT = (
    "The lab's own pauses made a time-out of the subject run out: {}. A pause of that length does "
    "so with the threads in their usual sequence too, so those cycles were not counted."
)


@dataclass
class _RunningSearch:
    search: SiteSearch
    schedules: Generator[Schedule, CycleResult, None]
    upcoming: Schedule | None = None
    hang: Finding | None = None  # that it is shrinking, as a whole time-out has shown it


class SiteDriver:
    """Chooses each cycle's scripts, and adds what they saw to the cycle's record."""

    def __init__(
        self,
        cell: CellOrder,
        sandbox: Sandbox,
        files: ModuleStore,
        rehearse: Callable[[int], list[Finding]],
    ) -> None:
        """Set up a driver. `rehearse` runs the cycle of that number again, off the record."""
        self._cell = cell
        self._sandbox = sandbox
        self._run_again = rehearse
        self._breakpoints = sandbox.tracer.traps = Breakpoints(files, sandbox.tracer)
        if sandbox.emulated:
            self._breakpoints.failure = "the architecture is emulated"
        self._draws = random.Random(cell["seed"])
        self._code = KnownCode()
        self._timers = TimerCheck(self._breakpoints, self._code, self._rehearse)
        self._narrator = Narrator(
            self._breakpoints,
            self._code,
            cell["match"],
            self._rehearse,
            lambda point: self._fields(_site(point)),
        )
        self._searches: dict[Fault | None, _RunningSearch] = {}
        self._given: dict[tuple[Site, ...], GivenSites] = {}
        self._latest_watch = EntryWatch([])
        self._pace = math.inf  # of its quickest cycle
        self._plain_seconds: list[float] = []  # of its first clean cycles with no breakpoints
        # Of the cycles that matched: whether an order was met, and how many sites were held.
        self._fullest: dict[tuple[Site, ...], tuple[bool, int]] = {}
        self._races: set[str] = set()  # signatures that blind pauses bring, and no time-out does
        self._news: SiteNews = {}
        # Of this cycle:
        self._condition, self._cycle, self._examining = Condition(), 0, 0.0
        self._unaided: list[str] = []
        self._is_search = False
        self._schedule: Schedule | None = None
        self._holder: Holder | None = None
        self._watch: EntryWatch | None = None

    def prepare(
        self, condition: Condition, order: BatchOrder, cycle: int, *, watches: bool
    ) -> None:
        """Choose the scripts of the next cycle.

        `watches` allows a look at whether the order's `functions` run.
        """
        self._condition, self._cycle, self._unaided = condition, cycle, order["unaided"]
        self._is_search = order["search"]
        self._examining = self._sandbox.tracer.examining_seconds
        self._schedule = self._holder = self._watch = None
        # One cycle as it is shows whether the subject can take breakpoints all over.
        is_too_soon = condition.sweep and self._pace == math.inf
        if not (self._breakpoints.failure or is_too_soon):
            if condition.sweep:
                self._schedule = self._of_search(order)
            elif orders := condition.get(Orders):
                self._schedule = self._of_orders(orders.order)
            elif holds := condition.get(SiteHolds):
                self._holder = Holder(self._breakpoints, holds, self._given_sites.offsets_in)
            if watches and order["functions"] and not (condition.has(Untraced) or condition.sweep):
                self._watch = self._watch_for(order, cycle)
        scripts = [*(self._schedule.scripts if self._schedule else ()), self._holder, self._watch]
        self._breakpoints.begin_cycle(list(filter(None, scripts)), self._step_seconds)

    @property
    def _hang(self) -> Finding | None:
        """Return the hang that this cycle is to shrink, if that is its job."""
        is_search = self._schedule and self._condition.sweep
        return self._searches[self._condition.fault].hang if is_search else None

    @property
    def _step_seconds(self) -> float:
        if not self._hang:
            return math.inf
        pace = self._searches[self._condition.fault].search.pace
        return _STUCK_CYCLES * pace.mean + _STUCK_SECONDS

    def finish(self, record: CycleEntry, *, matched: bool) -> CycleEntry:
        """Return the record as it is to be written."""
        breakpoints = self._breakpoints
        seconds = record["seconds"] - (self._sandbox.tracer.examining_seconds - self._examining)
        self._pace = min(self._pace, max(seconds, 0.001))
        is_plain = not (self._schedule or self._holder or "findings" in record)
        if is_plain and len(self._plain_seconds) < _PACE_CYCLES:
            self._plain_seconds.append(seconds)
        if breakpoints.has_spoilt_cycle:  # whatever followed is the lab's doing
            record, matched = _dropped(record, f"{UNUSABLE} {breakpoints.failure}."), False
        if self._watch and not breakpoints.failure:
            self._add_visits(self._watch, record, matched=matched)
        findings = record.get("findings", [])
        if (hang := self._hang) and has_timed_out(findings):
            matched &= top_frames(hang) in map(top_frames, findings)
            record = _dropped(record, "the search did not wait for the time-out of a known hang")
        while timeout := self._timeout(record, seconds):
            if not (findings := _crashes_after_command(record["findings"])):
                record, matched = _dropped(record, "the lab's pauses used up a time-out"), False
                record["notes"] = [_TIMEOUT.format(timeout["title"])]
                break
            record["findings"] = findings
            matched = any(accepts(self._cell["match"], finding) for finding in findings)
        if not self._condition.uses_sites:
            return record
        if not self._took_effect(matched=matched):
            record["unheld"] = True
        if breakpoints.failure:
            self._news["unusable"] = [SWEEP.as_json(), self._condition.alone.as_json()]
            record["notes"] = [*record.get("notes", ()), f"{UNUSABLE} {breakpoints.failure}."]
        elif self._condition.sweep:
            result = CycleResult(matched, seconds, bool(findings) and not timeout, not timeout)
            record["sites"] = self._after_search(result, findings)
        elif report := self._after_holds(matched=matched):
            record["sites"] = report
        return record

    def news(self) -> SiteNews:
        """Return what the runner has not been told yet."""
        news, self._news = self._news, {}
        return news

    def _watch_for(self, order: BatchOrder, cycle: int) -> EntryWatch | None:
        """Return the watch, if this cycle is to have one. Most cycles are left alone."""
        if self._latest_watch.functions != order["functions"]:
            self._latest_watch = EntryWatch(order["functions"])
        watch = self._latest_watch
        if order["is_look"]:
            watch.forget()
            return watch if cycle == order["first"] else None
        watch.cycles += 1
        return watch if watch.cycles <= WATCHED_CYCLES or not watch.cycles % _WATCH_GAP else None

    def _add_visits(self, watch: EntryWatch, record: CycleEntry, *, matched: bool) -> None:
        visits = watch.visits()
        self._news["watched"] = self._news.get("watched", 0) + 1
        self._news["unentered"] = [name for name, v in (visits or {}).items() if not v["entered"]]
        # A step that overran has gone on without breakpoints, and so may have done more.
        is_partial = self._breakpoints.has_overrun and not matched and not watch.cycles
        is_news = not watch.cycles or visits != watch.recorded
        if visits is not None and is_news and not is_partial:
            record["visits"] = watch.recorded = visits
        if watch.functions_at:
            record["functions_at"] = watch.functions_at

    @property
    def _given_sites(self) -> GivenSites:
        sites = self._condition.sites
        return self._given.setdefault(sites, GivenSites(sites, self._draws))

    @property
    def _held(self) -> list[Point]:
        if self._schedule:
            return [state.held_at for state in self._schedule.held if state.held_at]
        return list(self._holder.held) if self._holder else []

    def _took_effect(self, *, matched: bool) -> bool:
        if not (self._schedule or self._holder):
            return False
        return self._condition.sweep or self._given_sites.end_cycle(
            has_held=bool(self._held), matched=matched
        )

    def _of_orders(self, orders: Iterable[Order]) -> Schedule:
        recorder = Recorder()
        find = None if self._condition.sweep else self._given_sites.for_order
        return Schedule(recorder, [recorder, Ordering(self._breakpoints, recorder, orders, find)])

    def _of_search(self, order: BatchOrder) -> Schedule:
        """Return the next schedule. A fault changes which code runs, so each has its own search."""
        fault = self._condition.fault
        if fault not in self._searches:
            seed = f"{self._cell['seed']}:{self._cycle}"
            search = SiteSearch(self._breakpoints, self._code, self._cell["match"], seed)
            if None in self._searches and not order["lead"]:
                search.go_on_from(self._searches[None].search)
            self._searches[fault] = _RunningSearch(search, search.cycles())
        running = self._searches[fault]
        search = running.search
        search.usual_rate = order["usual_rate"]
        plain_seconds = self._plain_seconds or [self._pace]
        search.pace = Pace(statistics.fmean(plain_seconds), max(plain_seconds))
        if lead := order["lead"]:
            search.lead = Lead(tuple(map(Site.from_json, lead["sites"])), frozenset(lead["shapes"]))
            if orders := self._condition.get(Orders):
                search.prolonging.orders = orders.order
                search.prolonging.find = self._given_sites.for_order
        running.upcoming = running.upcoming or next(running.schedules)
        return running.upcoming

    def _rehearse(self, scripts: list[Script]) -> list[Finding]:
        self._breakpoints.begin_cycle(scripts)
        return self._run_again(self._cycle)

    def _timeout(self, record: CycleEntry, seconds: float) -> Finding | None:
        """Return the cycle's first finding, if it is only a time-out that the lab used up."""
        finding, delay = next(iter(record.get("findings", ())), None), seconds - self._pace
        if not (finding and may_be_timeout(finding)) or finding["signature"] in self._unaided:
            return None
        if self._schedule:
            # A time-out may end its cycle early, which then looks no slower than any other.
            delay = max(delay, self._schedule.recorder.longest_stay()[0])
            recorder = self._schedule.recorder if delay > SHORTEST_TIMEOUT else None
        else:
            recorder, delay = self._trace_for_blind_pause(finding), delay + self._condition.delay
        is_timeout = recorder and self._timers.is_timeout(finding, recorder, self._pace, delay)
        if recorder and not (is_timeout or self._schedule):
            self._races.add(finding["signature"])
        return finding if is_timeout else None

    def _trace_for_blind_pause(self, finding: Finding) -> Recorder | None:
        """Observe a cycle, if a failure has come with a pause that the lab chose and never saw."""
        is_blind = self._is_search and self._condition.delay and not self._condition.uses_sites
        if not is_blind or self._breakpoints.failure or finding["signature"] in self._races:
            return None
        return self._timers.observe()

    def _after_holds(self, *, matched: bool) -> SiteReport:
        """Return what to report of the sites that were held, or are absent.

        A cycle may come to only some of its sites, or meet no order, so a later one may tell more.
        """
        sites, held = self._condition.sites, self._held
        if not held and (absent := self._given_sites.absent()):
            return {"absent": [site.as_json() for site in absent]}
        fullness = bool(self._schedule and self._schedule.has_both_sides), len(held)
        if not matched or fullness <= self._fullest.get(sites, (False, 0)):
            return {}
        self._fullest[sites] = fullness
        by_line = {(site.function, site.line or site.offset): site for site in map(_site, held)}
        return {"held": list(map(self._fields, by_line.values())), **self._explanation()}

    def _after_search(self, result: CycleResult, findings: list[Finding]) -> SiteReport:
        if not self._schedule:
            return {}
        running = self._searches[self._condition.fault]
        search = running.search
        observations, shrunk, was_shrinking = (
            search.observations,
            search.shrunk,
            search.is_shrinking,
        )
        report = self._explanation() if result.matched and search.lead else SiteReport()
        running.upcoming = running.schedules.send(result)
        if search.is_shrinking != was_shrinking:
            is_hang = search.is_shrinking and has_timed_out(findings[:1])
            running.hang = findings[0] if is_hang else None
        self._news["is_narrowing"] = search.is_shrinking
        report["coverage"] = search.coverage()
        report["owed"] = search.owed
        if search.observations > observations:
            self._news["shapes"] = sorted(self._code.shapes())
        if search.shrunk and search.shrunk is not shrunk:
            found, fault = self._condition_of(search.shrunk), self._condition.get(OneFault)
            self._news["found"] = (found.plus(fault) if fault else found).as_json()
        return report

    def _explanation(self) -> SiteReport:
        if not self._schedule:
            return {}
        return self._narrator.explain(self._schedule, self._of_orders)

    def _condition_of(self, shrunk: Shrunk) -> Condition:
        """Return the orders, or plain holds where no other side was seen."""
        orders = Orders(tuple(map(self._described, shrunk.orders)))
        if shrunk.has_both_sides:
            return Condition.of(orders)
        together = any(order.together for order in orders.order)
        return Condition.of(SiteHolds(orders.places, orders.delay, together))

    def _described(self, order: Order) -> Order:
        """Return the order with the functions and lines that find its sites in another build."""

        def described(site: Site) -> Site:
            modules = self._breakpoints.modules
            points = ((m, at) for m in modules for at in mapping.counterpart(site, m).exact)
            return next(map(_site, points), site)

        after = order.after and described(order.after)
        return order._replace(hold=described(order.hold), until=described(order.until), after=after)

    def _fields(self, site: Site) -> SiteFields:
        return with_source(site, self._sandbox, self._cell)


def _site(point: Point) -> Site:
    return point[0].describe(point[1])


def _crashes_after_command(findings: list[Finding]) -> list[Finding]:
    """Return the crashes that have followed, if the first finding is a command that gave up."""
    first, *later = findings
    is_command = first["kind"] == "exit" and first.get("step") == "run"
    return [finding for finding in later if is_command and finding["kind"] == "crash"]


def _dropped(record: CycleEntry, why: str) -> CycleEntry:
    return {
        "type": "cycle",
        "cycle": record["cycle"],
        "seconds": record["seconds"],
        "uncounted": why,
    }
