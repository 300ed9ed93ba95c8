"""A node's main loop, for as long as one runner lives and the cluster counts it alive."""

from __future__ import annotations

import logging
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tickwork.common.mismatch_log import MismatchLog
from tickwork.common.synced_clock import SyncedClock
from tickwork.common.words import count_of
from tickwork.protocol import Welcome
from trigger.node import meter
from trigger.node.alarm import Alarm
from trigger.node.dispatcher import Dispatcher
from trigger.node.exits import Exit, ExitRequest
from trigger.node.heartbeat import Heartbeat
from trigger.node.link import Link
from trigger.node.options import Options
from trigger.node.runner_watch import RunnerWatch
from trigger.node.shipper import Shipper
from trigger.node.transfers import Transfers
from trigger.node.workload import Workload
from trigger.runner import journal_format
from trigger.runner.client import RunnerClient, reap_as_init
from trigger.runner.clock import lease_clock
from trigger.runner.protocol import JournalGrew, Refused

if TYPE_CHECKING:
    from trigger.node.watches import Watches

logger = logging.getLogger(__name__)

LONGEST_SLEEP = 1.0  # The meter, the watch on the runner and a stop's timeout ring no alarm.
LOOKS_WHILE_BATCHING = 10
STOP_TIMEOUT = 5.0  # How long a node that was told to stop waits for its gateway.


@dataclass(frozen=True)
class NodeContext:
    """What a node keeps from one session to the next."""

    options: Options
    link: Link
    clock: SyncedClock
    alarm: Alarm
    exit: ExitRequest
    transfers: Transfers


class NodeSession:
    def __init__(
        self,
        context: NodeContext,
        client: RunnerClient,
        welcome: Welcome,
        workload: Workload,
        shipper: Shipper,
    ) -> None:
        options, link, session = context.options, context.link, client.hello.runner_id
        self._context = context
        self._client = client
        self._workload = workload
        self._shipper = shipper
        self._dispatcher = Dispatcher(link, options.slots, workload)
        self._heartbeat = Heartbeat(
            link.gateway, session, welcome, options.folder, context.clock, client.send
        )
        self._meter = meter.Meter(link.gateway, session, shipper)
        self._measuring = link.backoff("Measuring")
        self._mismatch_log = MismatchLog(f"Node {options.name} claims nothing")
        self._own_mismatch = client.mismatch or journal_format.mismatch(options.folder)
        self._beating = link.loop("The heartbeat", self._beat, welcome.heartbeat)
        self._shipping = link.loop("Shipping logs", self._ship, welcome.heartbeat)
        self._watches: Watches | None = None
        self._watches_token = ""
        self._runner_watch = RunnerWatch(client, self._heartbeat)
        self._was_refused = False
        self._exit = Exit.NONE
        self._give_up_at = float("inf")

    def run(self) -> None:
        """Return to exit or to replace the runner.

        Else raise `RunnerGone`, `SessionExpired` or `AccessEnded`.
        """
        with self._context.link.session(self._client.hello.runner_id, self._heartbeat.extend):
            self._beating.start()
            self._shipping.start()
            try:
                while self._context.exit.kind != Exit.DETACH:
                    wait = self.step()
                    if self._is_finished():
                        return
                    self._sleep(wait)
            finally:
                self._beating.stop()
                self._shipping.stop()
                if self._watches:
                    self._watches.stop()

    def step(self) -> float:
        """Do what there is to do; return how long the next step can wait."""
        link, dispatcher = self._context.link, self._dispatcher
        self._read_reports()
        if self._heartbeat.refusal:
            raise self._heartbeat.refusal
        self._handle_exit_request()
        dispatcher.handle_news(link.take_news())
        is_granted = self._heartbeat.is_granted
        if self._was_refused and is_granted:
            self._was_refused = dispatcher.is_reconciled = False
        mismatch = self._own_mismatch or self._mismatch_log.mismatch
        may_claim = is_granted and not (self._exit or mismatch)
        dispatcher.step(may_claim=may_claim)
        link_wait = link.step(dispatcher.standing(may_claim=may_claim))
        self._measuring.attempt(lambda: self._meter.step(self._context.clock()))
        self._follow_watches()
        reap_as_init()
        return max(0.0, min(dispatcher.wait(may_claim=may_claim), link_wait, LONGEST_SLEEP))

    def _follow_watches(self) -> None:
        if (token := self._heartbeat.watches) == self._watches_token:
            return
        self._watches_token = token
        if self._watches is None:
            from trigger.node.watches import Watches  # Most nodes never need its memory.

            self._watches = Watches(self._context.link, self._context.options, self._client.hello)
        self._watches.follow(has_any=bool(token))

    def _sleep(self, seconds: float) -> None:
        """In a burst, let slots come free first: a batch costs little more than a single run."""
        delay = self._dispatcher.batching_delay
        batch_until = lease_clock() + delay
        self._context.alarm.sleep(seconds, self._client.fileno())
        self._read_reports()
        while self._dispatcher.is_saturated and lease_clock() < batch_until:
            time.sleep(delay / LOOKS_WHILE_BATCHING)
            self._read_reports()

    def _beat(self) -> None:
        heartbeat = self._heartbeat
        was_granted = heartbeat.is_granted
        self._mismatch_log.note(heartbeat.beat(self._own_mismatch))
        self._beating.interval = heartbeat.interval
        if heartbeat.is_granted != was_granted or heartbeat.refusal:
            self._context.alarm.ring()

    def _ship(self) -> None:
        if self._shipper.step_and_pause():
            self._shipping.wake()

    def _read_reports(self) -> None:
        for report in self._runner_watch.receive():
            if isinstance(report, JournalGrew):
                self._shipping.wake()
            else:
                self._was_refused |= isinstance(report, Refused)
                self._workload.handle_report(report)
        self._workload.follow_transfers()

    def _handle_exit_request(self) -> None:
        if (kind := self._context.exit.kind) == self._exit:
            return
        self._exit = kind
        if kind != Exit.DETACH:
            self._dispatcher.begin_leaving()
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
