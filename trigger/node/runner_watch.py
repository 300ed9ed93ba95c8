"""Killing a runner that hangs."""

from __future__ import annotations

import logging

from trigger.node.heartbeat import Heartbeat
from trigger.runner.client import RunnerClient
from trigger.runner.protocol import Report

logger = logging.getLogger(__name__)


class RunnerWatch:
    """It counts unanswered renewals and not seconds, which also pass while this process stalls."""

    def __init__(self, client: RunnerClient, heartbeat: Heartbeat) -> None:
        self._client = client
        self._heartbeat = heartbeat
        self._grants_at_last_answer = 0

    def receive(self) -> list[Report]:
        client, heartbeat = self._client, self._heartbeat
        # Before the look, as the runner has had no chance to answer later ones.
        unanswered, heard = heartbeat.grants - self._grants_at_last_answer, client.messages_received
        reports = client.receive()
        if client.messages_received != heard:
            self._grants_at_last_answer = heartbeat.grants
        elif unanswered * heartbeat.interval > heartbeat.lease:
            logger.error("The runner has not answered for a whole lease, so it is killed")
            client.kill()
        return reports
