"""Telling a server's time without asking: a steady local clock plus a measured offset."""

from collections.abc import Callable


class SyncedClock:
    """Its times are seconds since 1970. It has none before its first `sync` or `observe`."""

    def __init__(self, steady: Callable[[], float]) -> None:
        self._steady = steady
        self._offset = float("-inf")

    def sync(self, ask: Callable[[], float]) -> None:
        asked = self._steady()
        self.observe(ask(), asked=asked)

    def observe(self, answer: float, *, asked: float) -> None:
        """Take the time that has just come in answer to a request sent at the instant `asked`."""
        # The true offset lies between these bounds, so a slow answer cannot spoil a good one.
        self._offset = min(max(self._offset, answer - self._steady()), answer - asked)

    def at(self, steady_time: float) -> float:
        return steady_time + self._offset

    def __call__(self) -> float:
        return self.at(self._steady())
