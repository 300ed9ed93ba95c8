"""Telling the gateway what only this node knows, for `/metrics`.

It is separate from the shipper, which could not report that it is stuck.
"""

from __future__ import annotations

from tickwork.protocol import Gateway, Reading, Sync
from trigger.node.shipper import Shipper
from trigger.runner.journal import Position

INTERVAL = 5.0


class Meter:
    def __init__(self, gateway: Gateway, session: str, shipper: Shipper) -> None:
        self._gateway = gateway
        self._session = session
        self._shipper = shipper
        self._read_at = float("-inf")
        self._stall: tuple[Position, float] | None = None
        self._sent: Reading | None = None

    def step(self, now: float) -> None:
        """It sends only what has changed, so an idle node makes no call."""
        if abs(now - self._read_at) < INTERVAL:
            return
        shipped = self._shipper.position()
        waiting = self._shipper.bytes_after(shipped)
        if not waiting:
            self._stall = None
        elif not self._stall or self._stall[0] != shipped:
            self._stall = shipped, now
        reading = Reading(waiting, self._stall[1] if self._stall else None)
        if reading != self._sent:
            self._gateway.sync(Sync(self._session, reading=reading))
            self._sent = reading
        self._read_at = now  # Last, or the step after a failure would pass for a success.
