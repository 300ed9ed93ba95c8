"""Receiving the notifications and wake-ups that other roles send."""

import time
from collections.abc import Callable

import redis

from tickwork.core.cluster import redis_link
from tickwork.core.cluster.notifications import CHANNEL, Notification
from tickwork.core.cluster.wakeups import Wakeup
from tickwork.core.db.loops import Loop
from tickwork.core.gateway.wakeup_listener import WakeupListener

PING_AFTER = 5.0


class NotificationListener:
    def __init__(self, url: str | None) -> None:
        self.is_listening = False
        # Separate, as a node with no free slot still opens workflows.
        self.slot_wakeups = WakeupListener(url, lambda: self._wake())
        self.parent_wakeups = WakeupListener(url, lambda: self._wake())
        self._url = url
        self._wake: Callable[[], None] = lambda: None
        self._received: set[str] = set()

    def start(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        if self._url:
            for listen in (self._listen, self.slot_wakeups.listen, self.parent_wakeups.listen):
                Loop("Listening for notifications", listen, interval=1).start()

    def keep(self, wakeup: Wakeup) -> bool:
        return self.slot_wakeups.keep(wakeup) or self.parent_wakeups.keep(wakeup)

    def keep_and_wake(self, wakeup: Wakeup) -> bool:
        """`keep`, for another thread than the main loop's."""
        if is_kept := self.keep(wakeup):
            self._wake()
        return is_kept

    def take(self) -> set[str]:
        """The notifications that have arrived since the last `take`."""
        return {self._received.pop() for _ in range(len(self._received))}

    def _listen(self) -> None:
        """Return when the connection is lost. The heartbeat logs that, and polls fill the gap."""
        assert self._url
        try:
            # A subscriber is not told of a failover, so another connection probes its server.
            with (
                redis_link.connect(self._url) as prober,
                redis_link.connect(self._url) as client,
                client.pubsub() as channel,
            ):
                redis_link.probe(prober)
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
                redis_link.probe(prober)
                probed_at = time.monotonic()
            if not (message := channel.get_message(timeout=PING_AFTER)):
                channel.ping()
                continue
            received_at, self.is_listening = time.monotonic(), True
            if message["type"] == "message" and message["data"] in list(Notification):
                self._received.add(message["data"])
                self._wake()
