"""A trigger's main loop, for as long as one runner lives and the cluster counts it alive."""

import logging
import time
from dataclasses import dataclass

from django.conf import settings

from tickwork.common.words import count_of
from tickwork.core.cluster import session, wakeups
from tickwork.core.cluster.notifications import Notification
from tickwork.core.db.clock import SyncedClock
from tickwork.core.db.loops import Loop
from tickwork.core.gateway import nodes
from tickwork.core.sql import compatibility, definition_cache
from trigger.alarm import Alarm
from trigger.dispatcher import Dispatcher
from trigger.exits import Exit, ExitRequest
from trigger.heartbeat import Heartbeat
from trigger.notification_listener import NotificationListener
from trigger.options import Options
from trigger.runner import journal_format
from trigger.runner.client import RunnerClient, reap_as_init
from trigger.runner.clock import lease_clock
from trigger.runner.protocol import JournalGrew
from trigger.shipper import Shipper
from trigger.workload import Workload

logger = logging.getLogger(__name__)

POLL_WITH_NOTIFICATIONS = 0.5
POLL_WITHOUT_NOTIFICATIONS = 0.25
MAX_BATCHING_DELAY = 0.02
BATCHING_POLL = 0.002
STOP_TIMEOUT = 5.0  # How long a trigger that was told to stop waits for the database.


@dataclass(frozen=True)
class NodeContext:
    """What a trigger keeps from one session to the next."""

    options: Options
    clock: SyncedClock
    alarm: Alarm
    exit: ExitRequest
    notifications: NotificationListener


class NodeSession:
    def __init__(
        self,
        context: NodeContext,
        client: RunnerClient,
        session_id: session.SessionId,
        workload: Workload,
        shipper: Shipper,
    ) -> None:
        self._context = context
        self._client = client
        self._session_id = session_id
        self._workload = workload
        self._shipper = shipper
        self._dispatcher = Dispatcher(context.options, session_id, workload, context.notifications)
        self._heartbeat = Heartbeat(context.options.name, session_id, context.clock, client.send)
        self._mismatch_log = compatibility.MismatchLog(
            f"Node {context.options.name} claims nothing"
        )
        self._own_mismatch = client.mismatch or journal_format.mismatch(context.options.folder)
        self._timing = settings.TICKWORK_TIMING
        self._beating = Loop("The heartbeat", self._beat, self._timing.heartbeat)
        self._shipping = Loop("Shipping logs", self._ship, self._timing.heartbeat)
        self._loops = [self._beating, self._shipping]
        if settings.TICKWORK_REDIS_URL:
            beat = self._heartbeat.to_redis
            self._loops.append(Loop("The heartbeat to Redis", beat, self._timing.heartbeat))
        self._poll_at = 0.0
        self._grants_at_last_reply = 0
        self._exit = Exit.NONE
        self._give_up_at = float("inf")

    def run(self) -> None:
        """Return to exit or to replace the runner. Else raise `RunnerGone` or `SessionExpired`."""
        definition_cache.start_anew()
        self._heartbeat.to_redis()  # So that the first beat to the database records the server.
        for loop in self._loops:
            loop.start()
        try:
            while self._context.exit.kind != Exit.DETACH:
                wait = self.step()
                if self._is_finished():
                    return
                self._sleep(wait)
        finally:
            for loop in self._loops:
                loop.stop()

    def step(self) -> float:
        """Do what there is to do; return how long the next step can wait."""
        self._read_reports()
        if self._heartbeat.is_refused:
            raise nodes.SessionExpired(f"Node {self._context.options.name} was declared crashed.")
        self._handle_exit_request()
        self._dispatcher.handle_notifications(self._take_notifications())
        clock = self._context.clock
        mismatch = self._own_mismatch or self._mismatch_log.mismatch
        may_claim = self._heartbeat.is_granted and not (self._exit or mismatch)
        with wakeups.offered_first_to(self._context.notifications.keep):
            self._dispatcher.step(clock(), may_claim=may_claim)
        wait = self._dispatcher.wait(clock(), may_claim=may_claim)
        return max(0.0, min(wait, self._poll_at - lease_clock()))

    def _sleep(self, seconds: float) -> None:
        """In a burst, let slots come free first: a batch costs little more than a single run."""
        batch_until = lease_clock() + MAX_BATCHING_DELAY
        self._context.alarm.sleep(seconds, self._client.fileno())
        self._read_reports()
        while self._dispatcher.is_saturated and lease_clock() < batch_until:
            time.sleep(BATCHING_POLL)
            self._read_reports()

    def _beat(self) -> None:
        was_granted = self._heartbeat.is_granted
        self._heartbeat.to_database()
        if self._heartbeat.is_granted != was_granted:
            self._context.alarm.ring()
        if (
            mismatch := self._own_mismatch or compatibility.mismatch()
        ) != self._mismatch_log.mismatch:
            nodes.report_mismatch(self._session_id, mismatch)
            self._mismatch_log.note(mismatch)

    def _ship(self) -> None:
        with wakeups.offered_first_to(self._keep_wakeup):  # It may be the first to store a result.
            if self._shipper.step_and_pause():
                self._shipping.wake()

    def _keep_wakeup(self, wakeup: wakeups.Wakeup) -> bool:
        if is_kept := self._context.notifications.keep(wakeup):
            self._context.alarm.ring()
        return is_kept

    def _take_notifications(self) -> set[str]:
        listener = self._context.notifications
        notifications = listener.take()
        if lease_clock() >= self._poll_at:
            interval = (
                POLL_WITH_NOTIFICATIONS if listener.is_listening else POLL_WITHOUT_NOTIFICATIONS
            )
            self._poll_at = lease_clock() + interval
            notifications.update(Notification)
            reap_as_init()
        return notifications

    def _read_reports(self) -> None:
        for report in self._client.receive():
            if isinstance(report, JournalGrew):
                self._shipping.wake()
            else:
                self._workload.handle_report(report)
        # Counted in unanswered renewals and not in seconds, which also pass while we are stopped.
        if self._client.silent_for() < self._timing.heartbeat:
            self._grants_at_last_reply = self._heartbeat.grants
        unanswered = self._heartbeat.grants - self._grants_at_last_reply
        if unanswered * self._timing.heartbeat > self._timing.lease:
            logger.error("The runner has not answered for a whole lease, so it is killed")
            self._client.kill()

    def _handle_exit_request(self) -> None:
        if (kind := self._context.exit.kind) == self._exit:
            return
        self._exit, self._heartbeat.leaving = kind, kind != Exit.DETACH
        self._beating.wake()
        runs = count_of(len(self._workload), "run")
        if kind == Exit.DRAIN and len(self._workload):
            logger.info("Draining: waiting for %s. A second signal stops them", runs)
        elif kind == Exit.STOP:
            logger.info("Stopping %s", runs)
            self._workload.stop_all()

    def _is_finished(self) -> bool:
        if not (self._exit or self._client.mismatch) or len(self._workload):
            return False
        if self._dispatcher.is_reconciled and not self._workload.has_unstored:
            return True
        if self._exit == Exit.STOP:
            self._give_up_at = min(self._give_up_at, lease_clock() + STOP_TIMEOUT)
        return lease_clock() > self._give_up_at
