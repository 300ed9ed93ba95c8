"""Doing the same small thing for many agents, pings or sockets in one visit to the database."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from webui.http.threads import Threads
from webui.http.work import in_thread

T = TypeVar("T")
R = TypeVar("R")

MOST_IN_A_BATCH = 500
TROUBLE_LASTS = 5.0


class Batches(Generic[T, R]):
    """It has a thread of its own. After a pause, the first item is done at once."""

    def __init__(self, work: Callable[[list[T]], Sequence[R | Exception]], pause: float) -> None:
        self._work = work
        self._pause = pause
        self._thread = Threads(1)
        self._pending: list[tuple[T, asyncio.Future[R]]] = []
        self._task: asyncio.Task[None] | None = None
        self._began_at = 0.0
        self._failed_at = -TROUBLE_LASTS

    @property
    def is_working(self) -> bool:
        """False if a batch hangs, or the last one has just failed."""
        lately = time.monotonic() - TROUBLE_LASTS
        return self._failed_at < lately and not (self._task and self._began_at < lately)

    async def submit(self, item: T) -> R:
        outcome: asyncio.Future[R] = asyncio.get_running_loop().create_future()
        self._pending.append((item, outcome))
        if not self._task:
            self._began_at = time.monotonic()
            self._task = asyncio.create_task(self._drain())
        return await outcome

    async def _drain(self) -> None:
        while self._pending:
            batch, self._pending = self._pending[:MOST_IN_A_BATCH], self._pending[MOST_IN_A_BATCH:]
            outcomes = await self._attempt([item for item, _ in batch])
            for (_, future), outcome in zip(batch, outcomes, strict=True):
                if future.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    future.set_exception(outcome)
                else:
                    future.set_result(outcome)
            if len(self._pending) < MOST_IN_A_BATCH:
                await asyncio.sleep(self._pause)
        self._task = None

    async def _attempt(self, items: list[T]) -> Sequence[R | Exception]:
        self._began_at = time.monotonic()
        try:
            outcomes = await in_thread(self._thread, lambda: self._work(items))
        except Exception as error:
            self._failed_at = time.monotonic()
            return [type(error)(*error.args) for _ in items]  # Each gets its own traceback.
        self._failed_at = -TROUBLE_LASTS
        return outcomes
