"""The heartbeat, and the runner's lease, which it renews."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from tickwork.common.synced_clock import SyncedClock
from tickwork.protocol import AccessEnded, Beat, Gateway, SessionExpired, Welcome
from trigger.runner.clock import lease_clock
from trigger.runner.protocol import Lease


class Heartbeat:
    def __init__(
        self,
        gateway: Gateway,
        session: str,
        welcome: Welcome,
        folder: Path,
        clock: SyncedClock,
        renew: Callable[[Lease], None],
    ) -> None:
        self.interval, self.lease = welcome.heartbeat, welcome.lease
        self.refusal: SessionExpired | AccessEnded | None = None
        self.grants = 0
        self.watches = ""  # See `Grant`.
        self._gateway = gateway
        self._session = session
        self._folder = folder
        self._clock = clock
        self._renew = renew
        self._granted_until = float("-inf")

    @property
    def is_granted(self) -> bool:
        """Whether the gateway has granted a lease that still holds."""
        return lease_clock() < self._granted_until and not self.refusal

    def beat(self, own_mismatch: str = "") -> str:
        """Return why the node must claim nothing, if it must not."""
        beat = Beat(self._session, _load_average(), *_disk(self._folder), mismatch=own_mismatch)
        sent = lease_clock()
        try:
            grant = self._gateway.heartbeat(beat)
        except (SessionExpired, AccessEnded) as refusal:
            self.refusal = refusal
            return own_mismatch
        self._clock.observe(grant.now, asked=sent)
        self._renew(Lease(until=sent + grant.lease, granted=True))
        self.interval, self.lease = grant.heartbeat, grant.lease
        self._granted_until = sent + grant.lease
        self.watches = grant.watches
        self.grants += 1
        return grant.mismatch

    def extend(self, until: float) -> None:
        if not self.refusal:
            self._renew(Lease(until=until, granted=False))


def _load_average() -> float | None:
    try:
        return os.getloadavg()[0]
    except OSError:  # A sandbox may hide it, which is no reason to miss a beat.
        return None


def _disk(folder: Path) -> tuple[int | None, int | None]:
    try:
        usage = shutil.disk_usage(folder)
    except OSError:
        return None, None
    return usage.free, usage.total
