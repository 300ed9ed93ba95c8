"""A monitor's deliveries: whatever no worker takes."""

import threading
from collections.abc import Callable
from datetime import datetime, timedelta

from django.db import connection

from tickwork.core.cluster import services
from tickwork.core.db.database import retrying
from tickwork.core.db.loops import Backoff
from tickwork.core.delivery import sending
from tickwork.core.models import Role

POLL_INTERVAL = 0.5
MOST_AT_ONCE = 32
WORKERS_HEAD_START = timedelta(seconds=3)


def deliver(channel_id: int, clock: Callable[[], datetime]) -> None:
    """One thread's work. After an error the messages are still in the outbox."""
    Backoff("Delivering an alert").attempt(lambda: sending.serve(channel_id, clock))
    connection.close()


class FallbackSender:
    """Gives each channel a thread, so that a slow receiver delays no other."""

    def __init__(self, clock: Callable[[], datetime]) -> None:
        self._clock = clock
        self._threads: dict[int, threading.Thread] = {}

    @retrying
    def step(self) -> None:
        now = self._clock()
        waiting = sending.waiting_channels(now)
        if waiting and services.live(Role.WORKER, now).exists():
            waiting = sending.waiting_channels(now - WORKERS_HEAD_START)
        self._threads = {pk: thread for pk, thread in self._threads.items() if thread.is_alive()}
        for channel_id in waiting:
            if channel_id not in self._threads and len(self._threads) < MOST_AT_ONCE:
                thread = threading.Thread(
                    target=deliver, args=(channel_id, self._clock), daemon=True
                )
                self._threads[channel_id] = thread
                thread.start()
