"""The gateway as a trigger calls it: in its own process, and with Redis at hand."""

import functools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import ParamSpec, TypeVar

from django.db import connection

from settings.environment import Timing
from tickwork.common.errors import Outage, TickworkError
from tickwork.common.synced_clock import SyncedClock
from tickwork.core.cluster import wakeups
from tickwork.core.db.clock import database_now
from tickwork.core.db.database import OUTAGES, explain, transactional
from tickwork.core.gateway.service import NodeGateway
from tickwork.protocol import (
    Beat,
    FileReceipt,
    FileReport,
    Grant,
    JournalPosition,
    KnownFiles,
    LogBatch,
    Piece,
    Registration,
    Sync,
    SyncReply,
    Watch,
    Welcome,
)
from trigger.direct.notification_listener import NotificationListener
from trigger.direct.redis_heartbeat import RedisHeartbeat
from trigger.runner.clock import lease_clock

P = ParamSpec("P")
T = TypeVar("T")


@contextmanager
def _naming_outages() -> Iterator[None]:
    """The node knows nothing of the database, its errors or its connections."""
    try:
        yield
    except OUTAGES as error:
        connection.close()
        raise Outage(explain(error)) from error
    except TickworkError:
        raise
    except Exception:
        connection.close()
        raise


def _call(method: Callable[P, T]) -> Callable[P, T]:
    @functools.wraps(method)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        with _naming_outages():
            return method(*args, **kwargs)

    return call


class DirectGateway(NodeGateway):
    def __init__(self, name: str, timing: Timing, notifications: NotificationListener) -> None:
        listeners = notifications.slot_wakeups, notifications.parent_wakeups
        super().__init__(name, timing, self._database_time, listeners)
        self.redis_heartbeat = RedisHeartbeat(name, None, timing, lambda _: None)
        self._notifications = notifications
        self._synced = SyncedClock(lease_clock)

    @_call
    def register(self, registration: Registration) -> Welcome:
        return super().register(registration)

    @_call
    def journal_position(self, journal: str) -> JournalPosition:
        return super().journal_position(journal)

    @_call
    def deleted_blobs(self, checksums: list[str]) -> list[str]:
        return super().deleted_blobs(checksums)

    @_call
    def watches(self, session: str) -> list[Watch]:
        return super().watches(session)

    @_call
    def known_files(self, session: str, task: int, after: int = 0) -> KnownFiles:
        return super().known_files(session, task, after)

    @_call
    def report_files(self, report: FileReport) -> FileReceipt:
        with wakeups.offered_first_to(self._notifications.keep_and_wake):
            return super().report_files(report)

    @_call
    def leave(self, session: str) -> None:
        super().leave(session)

    @_call
    def now(self) -> float:
        self._synced.sync(lambda: database_now().timestamp())
        return self._synced()

    @_call
    def heartbeat(self, beat: Beat) -> Grant:
        sent, redis_heartbeat = lease_clock(), self.redis_heartbeat
        server = redis_heartbeat.answering_server

        @transactional
        def write(mismatch: str) -> None:
            self._write_beat(beat, mismatch, redis_id=server)
            redis_heartbeat.before_commit(server)

        self.now()
        write(mismatch := self._mismatch(beat))
        redis_heartbeat.after_grant(server, sent)
        return self._grant(mismatch)

    @_call
    def sync(self, request: Sync) -> SyncReply:
        """The link finishes the claim later, so that no start waits for Redis."""
        self.finish_claims()
        with wakeups.offered_first_to(self._notifications.keep):
            # No other process answers this node, and any change of its groups is reconciled.
            return self._sync(request, is_profile_stale=request.held is not None)

    @_call
    def append_logs(self, batch: LogBatch) -> None:
        # It may be the first to store a result.
        with wakeups.offered_first_to(self._notifications.keep_and_wake):
            super().append_logs(batch)

    @_call
    def put_blob(self, piece: Piece, data: bytes) -> int | None:
        return super().put_blob(piece, data)

    def get_blob(self, session: str, token: str, checksum: str, offset: int = 0) -> Iterator[bytes]:
        with _naming_outages():
            yield from super().get_blob(session, token, checksum, offset)

    def _database_time(self) -> datetime:
        known = self._synced()  # Not yet, for an upload that was left over from before the join.
        return datetime.fromtimestamp(known if math.isfinite(known) else self.now(), UTC)
