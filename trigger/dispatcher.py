"""One pass of a trigger's work: report, reconcile, plan, claim."""

from collections.abc import Collection
from datetime import datetime

from tickwork.core.claiming import claims
from tickwork.core.claiming.request import ClaimRequest
from tickwork.core.cluster.notifications import Notification
from tickwork.core.cluster.session import SessionId
from tickwork.core.db.loops import Backoff
from tickwork.core.gateway import nodes
from tickwork.core.sql import targets
from trigger.claimer import Claimer
from trigger.meter import Meter
from trigger.notification_listener import NotificationListener
from trigger.options import Options
from trigger.planner import Planner
from trigger.workload import Workload

# Of the slots. With a third, a burst costs the database about 40% more for each run.
MIN_BATCH_SHARE = 2 / 3


class Dispatcher:
    def __init__(
        self,
        node: Options,
        session_id: SessionId,
        workload: Workload,
        notifications: NotificationListener,
    ) -> None:
        self.is_reconciled = False
        self._name = node.name
        self._slots = node.slots
        self._session_id = session_id
        self._workload = workload
        self._planner = Planner()
        # Reconciling supplies the targets, as an operator may have moved the node to other groups.
        runs, parents = (ClaimRequest(session_id, [], node.allowed_users) for _ in range(2))
        self._claimer = Claimer(runs, claims.claim, workload.add, notifications.slot_wakeups)
        self._opener = Claimer(
            parents,
            claims.open_parents,
            lambda _: self._claimer.look_again(),
            notifications.parent_wakeups,
        )
        redis_locks = [self._claimer.redis_locks, self._opener.redis_locks]
        self._meter = Meter(session_id.node_id, node.folder, redis_locks)
        # Separate, so that trouble with one kind of work cannot stop the others.
        self._reporting = Backoff("Reporting")
        self._reconciling = Backoff("Reconciling")
        self._planning = Backoff("Planning")
        self._claiming = Backoff("Claiming")
        self._opening = Backoff("Opening workflows")
        self._starting = Backoff("Starting runs")
        self._measuring = Backoff("Measuring")

    def handle_notifications(self, notifications: Collection[str]) -> None:
        if Notification.CHANGE in notifications:
            self.is_reconciled = False
        if Notification.CHANGE in notifications or Notification.DUE in notifications:
            self._planner.look_again()
        if Notification.CHANGE in notifications or Notification.WORK in notifications:
            self._look_for_work()

    def step(self, now: datetime, *, may_claim: bool) -> None:
        # First, so that the runs that an ending unblocks compete for its slot, and so that no due
        # time is skipped for a run that is known to have ended.
        self._report()
        if not self.is_reconciled:
            self.is_reconciled = self._reconciling.attempt(self._reconcile)
        self._starting.attempt(self._workload.start_prepared)
        self._planning.attempt(lambda: self._plan(now))
        if self._can_claim(may_claim):
            # A claim that fails may have been committed all the same.
            self.is_reconciled = self._claiming.attempt(lambda: self._claimer.step(self._room, now))
        if may_claim:
            # One at a time, as each may have thousands of steps to create.
            self._opening.attempt(lambda: self._opener.step(1, now))
        self._opener.await_wakeups(may_claim and not self._opening.wait)
        self._claimer.await_wakeups(self._can_claim(may_claim))
        self._measuring.attempt(lambda: self._meter.step(now))

    def wait(self, now: datetime, *, may_claim: bool) -> float:
        """Seconds until a step has something to do, unless the loop is woken first."""
        waits = [float("inf")]
        if self._workload.has_unstored:
            waits.append(self._reporting.wait)
        if not self.is_reconciled:
            waits.append(self._reconciling.wait)
        if self._planner.next_at:
            waits.append(max(self._planning.wait, (self._planner.next_at - now).total_seconds()))
        if self._can_claim(may_claim):
            waits.append(self._claimer.wait)
        if may_claim:
            waits.append(max(self._opening.wait, self._opener.wait))
        return min(waits)

    @property
    def is_saturated(self) -> bool:
        """Whether runs wait for this node, and too few slots are free for a good batch."""
        return self._claimer.is_busy and self._room < self._slots * MIN_BATCH_SHARE

    @property
    def _room(self) -> int:
        return self._slots - len(self._workload)

    def _report(self) -> None:
        if self._workload.has_unstored and self._reporting.attempt(self._workload.store_reports):
            self._claimer.look_again()
            self._opener.look_again_at_what_was_left()

    def _can_claim(self, may_claim: bool) -> bool:
        return may_claim and self.is_reconciled and self._room > 0 and not self._claiming.wait

    def _reconcile(self) -> None:
        self._workload.reconcile(self._session_id)
        groups = nodes.groups_of(self._session_id)
        self._claimer.set_targets(targets.executed_by(self._name, groups))
        self._opener.set_targets(targets.opened_by(groups))

    def _plan(self, now: datetime) -> None:
        if self._planner.step(now):
            self._look_for_work()

    def _look_for_work(self) -> None:
        self._claimer.look_again()
        self._opener.look_again()
