"""A small event loop: descriptors, timers on the lease clock, and slow work in threads."""

import heapq
import itertools
import math
import os
import select
import signal
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from trigger.runner.clock import lease_clock

Callback = Callable[[], None]
T = TypeVar("T")

_LONGEST_SLEEP = 3600.0
_TIMERS_WORTH_PRUNING = 1024
_THREAD_RETRY_SECONDS = 0.25


class Timer:
    def __init__(self, callback: Callback) -> None:
        self.callback: Callback | None = callback

    def cancel(self) -> None:
        self.callback = None


class Loop:
    def __init__(self) -> None:
        self._poll = select.epoll()  # `poll` would look at every task's pipes in each step.
        self._watched: dict[int, Callback] = {}
        self._timers: list[tuple[float, int, Timer]] = []
        self._prune_at = _TIMERS_WORTH_PRUNING
        self._order = itertools.count()
        self._longest_sleep = math.inf
        self._deferred: deque[Callback] = deque()
        self._handed_over: deque[Callback] = deque()
        self._wake_reader, self._wake_writer = os.pipe()
        os.set_blocking(self._wake_writer, False)
        signal.set_wakeup_fd(self._wake_writer, warn_on_full_buffer=False)
        self.watch(self._wake_reader, self._clear_wake_ups)

    def watch(self, descriptor: int, callback: Callback) -> None:
        """Call back when there is something to read."""
        self._watched[descriptor] = callback
        self._poll.register(descriptor, select.EPOLLIN)

    def wake_when_writable(self, descriptor: int, wanted: bool) -> None:
        self._poll.modify(descriptor, select.EPOLLIN | (select.EPOLLOUT if wanted else 0))

    def forget(self, descriptor: int) -> None:
        del self._watched[descriptor]
        self._poll.unregister(descriptor)

    def call_at(self, when: float, callback: Callback) -> Timer:
        if len(self._timers) > self._prune_at:
            self._timers = sorted(entry for entry in self._timers if entry[2].callback)
            self._prune_at = 2 * len(self._timers) + _TIMERS_WORTH_PRUNING
        timer = Timer(callback)
        heapq.heappush(self._timers, (when, next(self._order), timer))
        return timer

    def wake_within(self, seconds: float) -> None:
        """Have the next step wait no longer than this."""
        self._longest_sleep = min(self._longest_sleep, seconds)

    def defer(self, callback: Callback) -> None:
        """Leave until `run_deferred` work that nothing waits for."""
        self._deferred.append(callback)

    def run_deferred(self) -> None:
        while self._deferred:
            self._deferred.popleft()()

    def on_signal(self, number: int, callback: Callback) -> None:
        signal.signal(number, lambda *_: self._handed_over.append(callback))

    def hand_over(self, callback: Callback) -> None:
        """Have the loop call this. It is all that another thread may ask."""
        self._handed_over.append(callback)
        with suppress(BlockingIOError):
            os.write(self._wake_writer, b"\0")

    def in_thread(self, work: Callable[[], T], done: Callable[[T], None]) -> None:
        """Do `work`, which must not raise, then call `done` from the loop with its result."""

        def run() -> None:
            result = work()
            self.hand_over(lambda: done(result))

        try:
            threading.Thread(target=run, daemon=True).start()
        except RuntimeError:  # Tasks have used up the limit on processes that they share with us.
            self.call_at(lease_clock() + _THREAD_RETRY_SECONDS, lambda: self.in_thread(work, done))

    def step(self) -> None:
        """Wait until there is something to do, and call each ready callback once."""
        ready = self._poll.poll(self._time_to_sleep())
        handlers = [(fd, self._watched[fd]) for fd, events in ready if events != select.EPOLLOUT]
        for descriptor, handler in handlers:
            # An earlier handler may have closed this descriptor, and its number been reused.
            if self._watched.get(descriptor) is handler:
                handler()
        while self._handed_over:
            self._handed_over.popleft()()
        now = lease_clock()
        while self._timers and self._timers[0][0] <= now:
            if callback := heapq.heappop(self._timers)[2].callback:
                callback()

    def _time_to_sleep(self) -> float:
        while self._timers and self._timers[0][2].callback is None:
            heapq.heappop(self._timers)
        until_timer = self._timers[0][0] - lease_clock() if self._timers else math.inf
        sleep, self._longest_sleep = min(until_timer, self._longest_sleep), math.inf
        return min(max(sleep, 0), _LONGEST_SLEEP)

    def _clear_wake_ups(self) -> None:
        os.read(self._wake_reader, 4096)
