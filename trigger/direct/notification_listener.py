"""Receiving the notifications and wake-ups that other roles send."""

from collections.abc import Callable

from tickwork.core.cluster.notifications import Notification, Subscription
from tickwork.core.cluster.wakeups import Wakeup
from tickwork.core.db.loops import Loop
from tickwork.core.gateway.wakeup_listener import WakeupListener


class NotificationListener:
    def __init__(self, url: str | None) -> None:
        # Separate, as a node with no free slot still opens workflows.
        self.slot_wakeups = WakeupListener(url, lambda: self._wake())
        self.parent_wakeups = WakeupListener(url, lambda: self._wake())
        self._subscription = Subscription(url, self._receive) if url else None
        self._wake: Callable[[], None] = lambda: None
        self._received: set[str] = set()

    @property
    def is_listening(self) -> bool:
        return bool(self._subscription and self._subscription.is_listening)

    def start(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        if self._subscription:
            for each in (self._subscription, self.slot_wakeups, self.parent_wakeups):
                Loop("Listening for notifications", each.listen, interval=1).start()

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

    def _receive(self, message: str) -> None:
        if message in list(Notification):
            self._received.add(message)
            self._wake()
