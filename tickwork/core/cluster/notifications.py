"""Notifications for all triggers, over Redis pub/sub. Ready runs use `wakeups`, which wake one.

A lost notification costs one poll interval, and nothing else.
"""

import enum
import time
from collections.abc import Callable

import redis
from django.db import transaction

from tickwork.core.cluster.redis_link import connect, impatient_link, probe

CHANNEL = "tickwork:hints"
PING_AFTER = 5.0


class Notification(enum.StrEnum):
    WORK = "work"  # A lock or a quota may now let in runs that were ready already.
    DUE = "due"  # A run is delayed, perhaps until before the next due time.
    CHANGE = "change"  # A task, a wanted state, a drain or the hold has changed.


def wake_triggers(notification: Notification) -> None:
    # A trigger woken before the commit would find nothing, and sleep until its next poll.
    transaction.on_commit(
        lambda: impatient_link().ask(lambda client: _publish(client, notification))
    )


def _publish(client: redis.Redis, notification: Notification) -> object:
    with client.pipeline(transaction=False) as together:
        probe(together)  # A demoted primary would accept it, and no trigger would receive it.
        together.publish(CHANNEL, notification.value)
        return together.execute()


def poll_interval(is_notified: bool) -> float:
    """Seconds between two looks at the database."""
    return 0.5 if is_notified else 0.25


class Subscription:
    """`listen` needs a thread of its own, in which it gives `handle` each message."""

    def __init__(self, url: str, handle: Callable[[str], object]) -> None:
        self.is_listening = False
        self._url = url
        self._handle = handle

    def listen(self) -> None:
        """Return when the connection is lost. Others log that, and polls fill the gap."""
        try:
            # A subscriber is not told of a failover, so another connection probes its server.
            with (
                connect(self._url) as prober,
                connect(self._url) as client,
                client.pubsub() as channel,
            ):
                probe(prober)
                channel.subscribe(CHANNEL)
                self._receive(channel, prober)
        except (redis.RedisError, OSError):
            pass
        finally:
            self.is_listening = False

    def _receive(self, channel: redis.client.PubSub, prober: redis.Redis) -> None:
        received_at = probed_at = time.monotonic()
        while time.monotonic() - received_at < 2 * PING_AFTER:
            if time.monotonic() - probed_at >= PING_AFTER:
                probe(prober)
                probed_at = time.monotonic()
            if not (message := channel.get_message(timeout=PING_AFTER)):
                channel.ping()
                continue
            received_at, self.is_listening = time.monotonic(), True
            if message["type"] == "message":
                self._handle(message["data"])
