"""Telling the database what only this trigger knows, for `/metrics`.

It is separate from the shipper, which could not report that it is stuck.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path

from tickwork.core.claiming.redis_locks import RedisLocks
from tickwork.core.gateway import readings
from tickwork.core.logs import logs
from tickwork.core.models import NodeReading
from trigger.runner.journal import JournalReader, Position
from trigger.shipper import unshipped_bytes

INTERVAL = timedelta(seconds=5)


class Meter:
    def __init__(self, node_id: int, folder: Path, redis_locks: Sequence[RedisLocks]) -> None:
        self._node_id = node_id
        self._folder = folder
        self._journal = JournalReader(folder)
        self._redis_locks = redis_locks
        self._inherited: NodeReading | None = None
        self._read_at: datetime | None = None
        self._stall: tuple[Position, datetime] | None = None
        self._saved: tuple[object, ...] = ()

    def step(self, now: datetime) -> None:
        """It writes only what has changed, so an idle node costs one read at each interval."""
        if self._read_at and abs(now - self._read_at) < INTERVAL:
            return
        self._read_at = now
        earlier = self._inherited = self._inherited or readings.last_of(self._node_id)
        cursor = logs.cursor_of(self._journal.journal_id)
        shipped = Position(cursor.file, cursor.offset)
        waiting = unshipped_bytes(self._folder, shipped)
        if not waiting:
            self._stall = None
        elif not self._stall or self._stall[0] != shipped:
            self._stall = shipped, now
        figures = {
            "unshipped_bytes": waiting,
            "stalled_since": self._stall[1] if self._stall else None,
            "lock_waits": earlier.lock_waits + sum(locks.losses for locks in self._redis_locks),
            "lock_wait_seconds": earlier.lock_wait_seconds
            + sum(locks.seconds_lost for locks in self._redis_locks),
        }
        if tuple(figures.values()) != self._saved:
            readings.save(NodeReading(self._node_id, **figures))
            self._saved = tuple(figures.values())
