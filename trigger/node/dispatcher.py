"""One pass of a node's work: report, reconcile and claim in one call, then start and open."""

from __future__ import annotations

import math

from tickwork.common.loops import Backoff
from tickwork.protocol import AccessEnded, SyncReply
from trigger.node.link import Link, News, Standing
from trigger.node.workload import Workload
from trigger.runner.clock import lease_clock

# Of the slots. With a third, a burst costs the database about 40% more for each run.
MIN_BATCH_SHARE = 2 / 3
LEAST_BATCHING_DELAY, MOST_BATCHING_DELAY = 0.02, 0.25

_AT_ONCE, _NEVER = -math.inf, math.inf


class Dispatcher:
    def __init__(self, link: Link, slots: int, workload: Workload) -> None:
        self.is_reconciled = False
        self._slots = slots
        self._workload = workload
        self._must_say_leaving = False
        self._is_busy = False  # The last claim left work behind.
        self._claim_seconds = 0.0  # How long it took.
        self._claim_at = self._open_at = _AT_ONCE
        # Separate, so that trouble with one kind of work cannot stop the others.
        self._reporting = link.backoff("Reporting")
        self._reconciling = link.backoff("Reconciling")
        self._claiming = link.backoff("Claiming")
        self._opening = link.backoff("Opening workflows")
        self._starting = link.backoff("Starting runs")

    def handle_news(self, news: News) -> None:
        if news.reconcile:
            self.is_reconciled = False
        if news.claim:
            self._claim_at = _AT_ONCE
        if news.open:
            self._open_at = _AT_ONCE

    def begin_leaving(self) -> None:
        """The next reconciling ends all claims for this node, so it finds the last attempts."""
        self._must_say_leaving, self.is_reconciled = True, False

    def step(self, *, may_claim: bool) -> None:
        if self._workload.has_results and not self._reporting.wait:
            # The runs that an ending unblocks compete for its slot.
            self._claim_at = _AT_ONCE
        due = self._due(may_claim)
        if any(part.is_failing for part in due):
            for part in due:
                if part in self._due(may_claim):
                    self._sync([part])
        elif due:
            self._sync(due)
        self._starting.attempt(self._workload.start_prepared)
        # After the starts, as a workflow may have thousands of steps to create.
        if self._can_open(may_claim) and self._open_at <= lease_clock():
            self._sync([self._opening])

    def wait(self, *, may_claim: bool) -> float:
        """Seconds until a step has something to do, unless the loop is woken first."""
        now = lease_clock()
        waits = [self._starting.wait if self._starting.is_failing else _NEVER]
        if self._workload.has_unstored:
            waits.append(self._reporting.wait)
        if not self.is_reconciled:
            waits.append(self._reconciling.wait)
        elif may_claim and self._room > 0:
            waits.append(max(self._claiming.wait, self._claim_at - now))
        if may_claim:
            waits.append(max(self._opening.wait, self._open_at - now))
        return min(waits)

    def standing(self, *, may_claim: bool) -> Standing:
        return Standing(
            can_claim=self.is_reconciled and self._has_room(may_claim),
            can_open=self._can_open(may_claim),
            held=self._workload.held,
        )

    @property
    def is_saturated(self) -> bool:
        """Whether runs wait for this node, and too few slots are free for a good batch."""
        return self._is_busy and self._room < self._slots * MIN_BATCH_SHARE

    @property
    def batching_delay(self) -> float:
        """How long it may then wait for more. Slow claims so grow fewer, and slow the rest less."""
        return min(max(LEAST_BATCHING_DELAY, 2 * self._claim_seconds), MOST_BATCHING_DELAY)

    @property
    def _room(self) -> int:
        return self._slots - len(self._workload)

    def _has_room(self, may_claim: bool) -> bool:
        return may_claim and self._room > 0 and not self._claiming.wait

    def _can_open(self, may_claim: bool) -> bool:
        return may_claim and not self._opening.wait

    def _due(self, may_claim: bool) -> list[Backoff]:
        due = []
        if self._workload.has_unstored and not self._reporting.wait:
            due.append(self._reporting)
        if not self.is_reconciled:
            if self._reconciling.wait:
                return due
            due.append(self._reconciling)
        if self._has_room(may_claim) and self._claim_at <= lease_clock():
            due.append(self._claiming)
        return due

    def _sync(self, parts: list[Backoff]) -> None:
        reconciles, claims = self._reconciling in parts, self._claiming in parts
        began = lease_clock()
        try:
            reply = self._workload.sync(
                reports=self._reporting in parts,
                reconciles=reconciles,
                is_leaving=reconciles and self._must_say_leaving,
                room=self._room if claims else 0,
                opens=self._opening in parts,
            )
        except AccessEnded:
            raise
        except Exception as error:
            for part in parts:
                part.fail(error)
            if claims:  # It may have been committed all the same.
                self.is_reconciled = False
        else:
            for part in parts:
                part.succeed()
            if claims:
                self._claim_seconds = lease_clock() - began
            self._handle_reply(parts, reply)

    def _handle_reply(self, parts: list[Backoff], reply: SyncReply) -> None:
        if self._reconciling in parts:
            self.is_reconciled, self._must_say_leaving = True, False
        if self._claiming in parts:
            self._claim_at, self._is_busy = _NEVER, reply.is_busy
        if self._opening in parts:
            self._open_at = _NEVER
        now = lease_clock()
        if reply.claim_in is not None:
            self._claim_at = min(self._claim_at, now + reply.claim_in)
        if reply.open_in is not None:
            self._open_at = min(self._open_at, now + reply.open_in)
