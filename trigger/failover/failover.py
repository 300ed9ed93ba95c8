"""Killing the attempts that another node can retry, and telling the database that they are gone."""

import logging
import select
from collections.abc import Collection
from contextlib import closing
from datetime import timedelta

from django.conf import settings

from tickwork.common import data_folder, trigger_presence
from tickwork.common.synced_clock import SyncedClock
from tickwork.common.words import count_of
from tickwork.core.db import database
from tickwork.core.db.clock import database_now
from tickwork.core.db.loops import Backoff
from tickwork.core.gateway import failover
from tickwork.core.gateway.service import NodeGateway
from trigger.node.joining import site_of
from trigger.node.shipper import Shipper
from trigger.runner.artifacts import Spool
from trigger.runner.client import RunnerClient
from trigger.runner.clock import lease_clock
from trigger.runner.protocol import Ended, Kill

logger = logging.getLogger(__name__)

INTERVAL = 0.25
KILL_SECONDS = 1.0  # A new trigger waits meanwhile, so a slower ending is left to the next step.


class Failover:
    def __init__(self, node: str, pid: int, died_at: float) -> None:
        database.use_deadlines()
        self._folder = data_folder.of_node(data_folder.prepare(), node)
        self._trigger = failover.DeadTrigger(node, site_of(self._folder), pid)
        self._died_at = died_at
        self._gateway = NodeGateway(node, settings.TICKWORK_TIMING)
        self._clock = SyncedClock(lease_clock)
        self._shipper = Shipper(self._gateway, self._folder, self._clock)
        self._backoff = Backoff("Failing over")
        self._has_acted = self._is_done = False

    def step(self) -> float | None:
        """Return how long the next step can wait, or None if nothing is left to do."""
        self._backoff.attempt(self._step)
        return None if self._is_done else max(INTERVAL, self._backoff.wait)

    def _step(self) -> None:
        self._clock.sync(self._gateway.now)
        died_at = database_now() - timedelta(seconds=lease_clock() - self._died_at)
        left = failover.find(self._trigger, died_at)
        if self._without_results(left.movable):
            self._has_acted = True
            self._move(left)
        # The journal has their last output, and the results of those that ended by themselves.
        is_shipping = self._has_acted and bool(self._shipper.step())
        self._is_done = not (left.has_retries or is_shipping)

    def _move(self, left: failover.Leftovers) -> None:
        name = self._trigger.node
        with trigger_presence.kept_out(name) as is_absent:
            if not is_absent:
                return
            # If the runner has died too, a new one answers only when its tasks are gone.
            with closing(RunnerClient.open(self._folder, name)) as runner:
                gone = self._without_results(_kill(runner, left.movable))
        if not runner.hello.tokens:
            self._shipper.catch_up()  # Results first, as one may have ended well.
        if gone and failover.give_up(self._trigger, left, gone, database_now()):
            attempts = count_of(len(gone), "attempt")
            logger.warning("The trigger of %s has died, so %s can start elsewhere", name, attempts)

    def _without_results(self, tokens: Collection[str]) -> list[str]:
        """A result with artifacts is not shipped. It waits beside them, for the next trigger."""
        results = {token: Spool(self._folder, token).ended() for token in tokens}
        return [t for t, ended in results.items() if not ended or ended.ending == "lease_lost"]


def _kill(runner: RunnerClient, tokens: Collection[str]) -> set[str]:
    """Return those of which no process is left, unless they have a result of their own."""
    dying = set(tokens).intersection(runner.hello.tokens)
    gone = set(tokens) - dying
    runner.send(*map(Kill, dying))
    deadline = lease_clock() + KILL_SECONDS
    while dying and (left := deadline - lease_clock()) > 0:
        select.select([runner], [], [], left)
        for report in runner.receive():
            if isinstance(report, Ended) and report.token in dying:
                dying.remove(report.token)
                if report.ending == "lease_lost":
                    gone.add(report.token)
    return gone
