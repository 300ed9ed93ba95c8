"""How a node reaches its gateway, and learns when to call it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple

from tickwork.common.loops import Backoff, Loop
from tickwork.protocol import Gateway, Wanted
from trigger.node.alarm import Alarm


class News(NamedTuple):
    """What may be worth doing now. The node has no poll of its own."""

    reconcile: bool = False
    claim: bool = False
    open: bool = False


class Standing(NamedTuple):
    """Which news the node could act on."""

    can_claim: bool  # It has a lease and a free slot, is not leaving, and its last claim worked.
    can_open: bool
    held: Callable[[], dict[str, Wanted | None]]  # The state last passed on for each attempt.


class Link(ABC):
    gateway: Gateway
    longest_wait: float  # Seconds between two tries of a call that fails.
    purge_interval = 10.0  # Seconds between two looks for cached files that were deleted.

    @abstractmethod
    def open(self, alarm: Alarm, give_up: Callable[[], object]) -> bool:
        """Wait until the gateway can be called. False if `give_up` said so first."""

    @abstractmethod
    def session(
        self, session: str, extend_lease: Callable[[float], None]
    ) -> AbstractContextManager[None]:
        """Entered before the session's first beat. `extend_lease` takes a lease clock's instant."""

    @abstractmethod
    def take_news(self) -> News:
        """The main loop calls this before each pass."""

    @abstractmethod
    def step(self, standing: Standing) -> float:
        """The main loop calls this after each pass. Return how long the next can wait."""

    @abstractmethod
    def release(self) -> None:
        """The calling thread makes no more calls, so its connection can be closed."""

    def backoff(self, work_name: str) -> Backoff:
        return Backoff(work_name, self.longest_wait)

    def loop(self, name: str, step: Callable[[], object], interval: float) -> Loop:
        return Loop(name, step, interval, self.backoff(name), self.release)
