"""The threads that answer requests, each with a database connection that outlasts a request.

Their number is a cap. Without one, a burst of requests would take the connections that triggers
need for their heartbeats.
"""

import asyncio
import heapq
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from django import db
from django.db import close_old_connections, connection

from tickwork.core.db import database
from tickwork.core.db.clock import database_now

T = TypeVar("T")

MOST_AT_ONCE = 16
LONGEST_WAIT = 10
# After a failover the old primary may go on answering reads, and only a new connection leaves it.
CONNECTION_LIFE = 30
IDLE_AFTER = database.IDLE_DEADLINE / 2


class Busy(Exception):
    """No thread came free in time."""


class Threads:
    """For one event loop. A thread starts at its first use, so this may be made before a fork."""

    def __init__(self, count: int = MOST_AT_ONCE, *, keep_one_connected: bool = False) -> None:
        self._places = asyncio.Semaphore(count)
        self._threads = [_Thread(keep_one_connected and n == 0) for n in range(count)]
        self._free = list(range(count))  # A heap: a quiet node needs only the first.

    async def run(self, work: Callable[[], T]) -> T:
        try:
            async with asyncio.timeout(LONGEST_WAIT):
                await self._places.acquire()
        except TimeoutError:
            raise Busy from None
        number = heapq.heappop(self._free)
        outcome = asyncio.wrap_future(self._threads[number].submit(work))
        outcome.add_done_callback(lambda _: self._release(number))
        # If the client leaves, the work goes on, and keeps its place until it ends.
        return await asyncio.shield(outcome)

    def _release(self, number: int) -> None:
        heapq.heappush(self._free, number)
        self._places.release()


class _Thread:
    def __init__(self, stays_connected: bool) -> None:
        self._stays_connected = stays_connected
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()
        self._is_started = False

    def submit(self, work: Callable[[], T]) -> Future[T]:
        if not self._is_started:
            # A daemon, so that a call to a hung server cannot hold up an exit.
            threading.Thread(target=self._serve, name="requests", daemon=True).start()
            self._is_started = True
        outcome: Future[T] = Future()
        self._jobs.put((work, outcome))
        return outcome

    def _serve(self) -> None:
        lasting = {"CONN_MAX_AGE": CONNECTION_LIFE, "CONN_HEALTH_CHECKS": True}
        connection.settings_dict = connection.settings_dict | lasting  # For this thread alone.
        while True:
            _settle(*self._next_job())

    def _next_job(self) -> tuple[Callable[[], Any], Future[Any]]:
        while True:
            with suppress(queue.Empty):
                return self._jobs.get(timeout=IDLE_AFTER if connection.connection else None)
            if self._stays_connected:
                _keep_connected()
            else:
                connection.close()


def _settle(work: Callable[[], T], outcome: Future[T]) -> None:
    if outcome.set_running_or_notify_cancel():
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)


def _keep_connected() -> None:
    """The server hangs up on a silent connection, and a new one costs more than a request."""
    try:
        close_old_connections()
        database_now()
    except db.Error:
        connection.close()
