"""Answering agents' long polls. One task reads the database for all who wait on this process.

Each look compares what is so with what a waiter has said, so nothing is lost between two waits.
Redis only makes a look sooner.
"""

import asyncio
import random
import time
from contextlib import suppress
from functools import partial

from django.conf import settings

from tickwork.common.errors import Outage, TickworkError
from tickwork.core.cluster import notifications, wakeups
from tickwork.core.cluster.notifications import Notification
from tickwork.core.db.database import retrying
from tickwork.core.db.loops import Loop
from tickwork.core.sql import waiting as waiting_sql
from tickwork.core.sql.waiting import AgentState
from tickwork.wire import Wait, WaitReply
from webui.gateway.offers import Offers, Ready, Used, Waiter
from webui.http.threads import Threads
from webui.http.work import in_thread

STOPPING = "The web node is stopping."


class LongPolls:
    """For one event loop. It does nothing while nobody waits."""

    def __init__(self) -> None:
        self.is_stopping = False
        self._waiters: dict[int, Waiter] = {}  # By node. The first has waited longest.
        self._offers = Offers(self._waiters.values())
        self._thread = Threads(1)
        self._task: asyncio.Task[None] | None = None
        self._subscription: notifications.Subscription | None = None
        self._has_news = asyncio.Event()
        self._poll_at = 0.0
        self._should_retry = False

    def add(self, node_id: int, digest: str, wait: Wait) -> Waiter:
        """Its answer is None if the credential or the session no longer counts."""
        if self.is_stopping:
            raise Outage(STOPPING)
        if earlier := self._waiters.pop(node_id, None):
            earlier.tell(WaitReply())
        loop = asyncio.get_running_loop()
        waiter = self._waiters[node_id] = Waiter(node_id, digest, wait, loop.create_future())
        # At different times, or agents that came back together would stay together.
        timer = loop.call_later(wait.seconds * random.uniform(0.8, 1), self._offers.end, waiter)
        waiter.answer.add_done_callback(lambda _: self._remove(waiter, timer))
        self._has_news.set()
        self._task = self._task or asyncio.create_task(self._poll())
        self._subscribe(loop)
        return waiter

    def stop(self) -> None:
        self.is_stopping = True
        for waiter in self._waiters.values():
            if not waiter.answer.done():
                waiter.answer.set_exception(Outage(STOPPING))

    def _remove(self, waiter: Waiter, timer: asyncio.TimerHandle) -> None:
        timer.cancel()
        if self._waiters.get(waiter.node_id) is waiter:
            del self._waiters[waiter.node_id]

    async def _poll(self) -> None:
        try:
            while self._waiters:
                self._has_news.clear()
                began = time.monotonic()
                # An outage ends no wait: nobody could sync, and all would only ask again.
                with suppress(TickworkError):
                    await self._look()
                # However much news there is, leave the process time for other things.
                await asyncio.sleep(min(time.monotonic() - began, 0.1))
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._poll_at - time.monotonic()):
                        await self._has_news.wait()
        finally:
            self._task = None

    async def _look(self) -> None:
        """At a poll, check everybody. Between polls, only those who are new."""
        if is_poll := time.monotonic() >= self._poll_at:
            is_notified = bool(self._subscription and self._subscription.is_listening)
            self._poll_at = time.monotonic() + notifications.poll_interval(is_notified)
        should_retry, self._should_retry = self._should_retry or is_poll, False
        checked = [each for each in self._waiters.values() if is_poll or not each.state]
        read = partial(
            _read, [each.node_id for each in checked], is_poll=is_poll, should_retry=should_retry
        )
        states, wanted, ready, used = await in_thread(self._thread, read)
        for waiter in checked:
            state = states.get(waiter.node_id)
            if not state or (state.digest, state.session) != (waiter.digest, waiter.wait.session):
                waiter.tell(None)
                continue
            waiter.state = state
            waiter.must_reconcile = is_poll and wanted.get(waiter.node_id, {}) != waiter.wait.held
        self._offers.make(ready, used, should_retry=should_retry)
        for waiter in checked:
            if waiter.must_reconcile:
                waiter.tell(WaitReply(reconcile=True))

    def _subscribe(self, loop: asyncio.AbstractEventLoop) -> None:
        if settings.TICKWORK_REDIS_URL and not self._subscription:
            self._subscription = notifications.Subscription(
                settings.TICKWORK_REDIS_URL,
                lambda message: loop.call_soon_threadsafe(self._handle_message, message),
            )
            Loop("Listening for notifications", self._subscription.listen, interval=1).start()

    def _handle_message(self, message: str) -> None:
        if copy := wakeups.read_copy(message):
            self._offers.announce(*copy)
            if not all(waiter.state for waiter in self._waiters.values()):
                self._has_news.set()  # The look at those may have begun before the run was ready.
        elif message == Notification.CHANGE:
            self._poll_at = 0.0
            self._has_news.set()
        elif message == Notification.WORK:
            self._should_retry = True
            self._has_news.set()


@retrying
def _read(
    node_ids: list[int], *, is_poll: bool, should_retry: bool
) -> tuple[dict[int, AgentState], dict[int, dict[str, str]], Ready, Used]:
    if is_poll:
        wakeups.ask_for_copies()
    ready = waiting_sql.first_ready()
    return (
        waiting_sql.agent_states(node_ids) if node_ids else {},
        waiting_sql.wanted_by_node(node_ids) if is_poll else {},
        ready,
        waiting_sql.used_by_node() if ready and should_retry else {},
    )
