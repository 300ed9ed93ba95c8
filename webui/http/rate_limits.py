"""How often, and how much, one agent or one watched job may send to one web process."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tickwork.common.errors import TooFast

BURST = 2.0  # Seconds' worth of calls.


@dataclass(frozen=True, eq=False)
class Allowance:
    """For one kind of call."""

    rate: float  # Calls a second.
    max_body: int
    bytes_a_call: int = 64 * 1024  # A larger body counts as several calls.
    most_open: int = 16
    burst: float = BURST


class Account:
    """What one sender has used of an allowance."""

    def __init__(self, allowance: Allowance) -> None:
        self.turn = asyncio.Lock()  # So that one agent never has more than one thread of a kind.
        self._allowance = allowance
        self._open = 0
        self._left, self._at = allowance.rate * allowance.burst, time.monotonic()

    @contextmanager
    def call(self) -> Iterator[None]:
        now, rate = time.monotonic(), self._allowance.rate
        most = rate * self._allowance.burst
        self._left, self._at = min(most, self._left + (now - self._at) * rate), now
        if self._left < 1 or self._open == self._allowance.most_open:
            raise TooFast("This agent calls too often, or sends too much.")
        self._left -= 1
        self._open += 1
        try:
            yield
        finally:
            self._open -= 1

    def count_bytes(self, size: int) -> None:
        self._left -= size / self._allowance.bytes_a_call
