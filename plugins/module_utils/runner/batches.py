"""A worker's cycles, batch by batch as the runner orders them."""

from __future__ import annotations

import time
from collections.abc import Callable

from ..faults.driver import FaultDriver
from ..loop.loop import Loop
from ..model.findings import MatchRule, accepts, as_locations
from ..model.journal import CycleEntry, Journal
from ..model.orders import BatchOrder, FinishOrder, WorkerReply
from ..perturb.condition import Condition
from ..perturb.perturber import Perturber
from ..sites.driver import SiteDriver
from ..stats.cell_stats import CycleSummary, summarise_cycle
from ..stats.cycle_rule import DEFAULT_CYCLES
from ..tracer.tracer import Tracer
from . import capacity, tuning


class BatchRunner:
    """Runs a batch, and writes each cycle to the journal."""

    def __init__(
        self,
        loop: Loop,
        perturber: Perturber,
        sites: SiteDriver,
        faults: FaultDriver,
        tracer: Tracer,
        journal: Journal,
        match: list[MatchRule],
        answer: Callable[[WorkerReply], None],
    ) -> None:
        self._loop = loop
        self._perturber = perturber
        self._sites = sites
        self._faults = faults
        self._tracer = tracer
        self._journal = journal
        self._match = match
        self._answer = answer
        self._order: BatchOrder | None = None
        self._number = self._container = 0
        self._facts: WorkerReply = {}  # for the next answer
        self._stalled = False
        self._quiet_since: tuple[float, float] | None = None  # the clock, and the CPU time
        self._cycles = self._failures = 0
        loop.on_wait = self._on_wait

    def run(self, order: BatchOrder) -> None:
        self._order, self._stalled = order, False
        self._loop.learn(order["saved"], as_locations(order["crash_locations"]))
        condition = Condition.from_json(order["condition"])
        first, began = order["first"], time.monotonic()
        cpu = capacity.cpu_seconds(self._tracer) if order["measure"] else 0
        examining, has_timed_out = self._tracer.examining_seconds, False
        self._number, self._container = first, self._container or first
        while True:
            record = self._run_cycle(condition, order)
            summary = self._record(record)
            has_timed_out |= summary.timed_out
            if self._cycles == DEFAULT_CYCLES and order["check_logs"] and not self._failures:
                self._loop.require_matches()
            seconds = time.monotonic() - began
            # The runner decides what follows each of these.
            is_cut = self._stalled or not summary.counted or "unusable" in record
            is_cut = is_cut or "found" in record
            is_cut = is_cut or (summary.matched and order["ends_at_match"])
            if is_cut or seconds >= order["seconds"] or self._number - first + 1 == order["cycles"]:
                break
            self._number += 1
        if order["measure"] and not has_timed_out:
            seconds -= self._tracer.examining_seconds - examining
            # On a busy lab host, work also takes a wait for a CPU, which is no idle time.
            used = (capacity.cpu_seconds(self._tracer) - cpu) * capacity.contention()
            self._facts["usage"] = seconds, used, self._number - first + 1
        self._report(stalled=False)

    def _run_cycle(self, condition: Condition, order: BatchOrder) -> CycleEntry:
        self._perturber.prepare(condition, self._number)
        self._sites.prepare(condition, order, self._number, watches=not self._loop.has_residents)
        self._faults.prepare(condition)
        record = self._loop.run_cycle(self._number, fresh=self._perturber.plan.resets)
        record = self._faults.review(record)
        matched = any(accepts(self._match, finding) for finding in record.get("findings", ()))
        record = self._sites.finish(record, matched=matched)
        record = self._perturber.finish(record, self._loop.rehearse)
        record = self._faults.finish(record, matched=matched)
        record["container"] = self._container
        if self._loop.setup_digest:
            record["setup"] = self._loop.setup_digest
        news = self._sites.news()
        if "found" in news:
            record["found"] = news.pop("found")
        unusable = [
            other.as_json() for other in self._perturber.unusable(is_search=order["search"])
        ]
        if unusable := unusable + news.pop("unusable", []):
            record["unusable"] = unusable
        if news:
            self._facts.setdefault("sites", []).append(news)
        return record

    def finish(self, order: FinishOrder) -> bool:
        """Return whether this container is the one to keep."""
        if late := self._loop.late_crashes(order["finish"]):
            self._record({**late, "search": True})  # it is no cycle of a measurement
        if order["check_logs"] and not self._failures:
            self._loop.require_matches()
        return bool(order["may_keep"] and self._failures)

    def _record(self, record: CycleEntry) -> CycleSummary:
        record["ended"] = round(time.time(), 6)
        if self._order and self._order["condition"]:
            record["condition"] = self._order["condition"]
        if self._order and self._order["search"]:
            record["search"] = True
        self._journal.append(record)
        summary = summarise_cycle(record, self._match)
        self._cycles += summary.counted
        self._failures += summary.failed
        return summary

    def news(self) -> WorkerReply:
        """Return what the runner has not been told yet."""
        facts, self._facts = self._facts, {}
        if (unwinder := self._loop.unwinder).has_learnt:
            facts["stacks"], unwinder.has_learnt = unwinder.export(), False
        return {**facts, "last": self._number, "has_failed": bool(self._failures)}

    def _report(self, *, stalled: bool) -> None:
        self._answer({**self.news(), "stalled": stalled})

    def _on_wait(self, used: float, left: float) -> None:
        if not self._order:
            return
        if self._order["measure"] and self._number == self._order["first"]:
            resident = capacity.resident_bytes(self._tracer)
            self._facts["resident"] = max(resident, self._facts.get("resident", 0))
        patience = self._order["patience"]
        if (
            self._stalled
            or patience is None
            or used < patience
            or left < tuning.WORTH_OVERLAP_SECONDS
        ):
            self._quiet_since = None
            return
        now = time.monotonic(), capacity.cpu_seconds(self._tracer)
        before, self._quiet_since = self._quiet_since, now
        if before and now[1] - before[1] < tuning.IDLE_SHARE * (now[0] - before[0]):
            self._stalled = True
            self._report(stalled=True)
