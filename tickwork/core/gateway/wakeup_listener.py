"""Receiving the wake-ups for one kind of claim, and passing on what this trigger cannot take."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import redis

from tickwork.core.cluster import redis_link, wakeups
from tickwork.core.cluster.wakeups import Wakeup

WAIT = 2  # Seconds for one blocking read. New addresses apply after it; polls fill the gap.
# A run that waits for a lock or a quota is refused by all, and must not be offered to all.
MAX_REFUSALS = 3


class WakeupListener:
    """`listen` has a thread of its own. The rest is for the main loop."""

    def __init__(self, url: str | None = None, wake: Callable[[], None] = lambda: None) -> None:
        self._url = url
        self._wake = wake
        self._addresses: Sequence[str] = ()
        self._received: deque[Wakeup] = deque()
        self._is_wanted = threading.Event()

    def set_targets(self, targets: Sequence[str], users: Sequence[str]) -> None:
        self._addresses = [wakeups.address(target, user) for target in targets for user in users]

    @property
    def is_woken(self) -> bool:
        return bool(self._received)

    def listens_for(self, wakeup: Wakeup) -> bool:
        return wakeup.address in self._addresses

    def keep(self, wakeup: Wakeup) -> bool:
        """Keep a wake-up that this trigger sends, if it listens at that address itself."""
        if is_ours := self.listens_for(wakeup):
            self._received.append(wakeup)
        return is_ours

    def take(self) -> list[Wakeup]:
        return [self._received.popleft() for _ in range(len(self._received))]

    def want_wakeups(self, wanted: bool) -> None:
        if not (wanted and self._addresses):
            self._is_wanted.clear()
        elif not self._is_wanted.is_set():
            self._is_wanted.set()

    def listen(self) -> None:
        """Return when the connection is lost. The heartbeat logs that, and polls fill the gap."""
        if not self._url:
            return
        with suppress(redis.RedisError, OSError), redis_link.connect(self._url, WAIT) as client:
            while self._is_wanted.wait():
                if wakeup := wakeups.receive(client, self._addresses, WAIT):
                    self._handle_wakeup(wakeup)

    def _handle_wakeup(self, wakeup: Wakeup) -> None:
        if wakeup.sender == wakeups.THIS_PROCESS:
            pass_on([wakeup], claimed=0, had_room=True)
            return
        # Stop listening until the main loop has acted, so a hung trigger loses one wake-up at most.
        self._is_wanted.clear()
        self._received.append(wakeup)
        self._wake()


def pass_on(received: Iterable[Wakeup], *, claimed: int, had_room: bool) -> None:
    """Wake other triggers for the runs that a claim left behind, with or without room to spare."""
    onward = []
    unmatched = claimed
    for wakeup in received:
        left, unmatched = wakeup.runs - unmatched, max(0, unmatched - wakeup.runs)
        if left <= 0 or (refusals := wakeup.refusals + had_room) >= MAX_REFUSALS:
            continue
        # In halves, so that a burst reaches many triggers in a few steps.
        half = left // 2 if left > claimed > 0 and not had_room else 0
        onward += [Wakeup(wakeup.address, runs, refusals) for runs in (left - half, half) if runs]
    wakeups.send(onward)
