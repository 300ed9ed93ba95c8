"""Reading history from a MySQL replica, where a caller asks for that and the replica is fit.

A thread judges its fitness, so that no request waits for one that is down.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

from django import db
from django.conf import settings
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.utils import load_backend

from tickwork.common.words import roughly
from tickwork.core.db.clock import database_now
from tickwork.core.db.database import address, retrying
from tickwork.core.db.loops import Loop
from tickwork.core.models import AuditEntry, Service

logger = logging.getLogger(__name__)

T = TypeVar("T")

MAX_LAG = timedelta(seconds=10)
# Far above the lag, as an audit entry bears the time at which its request began.
WRITES_ARE_FRESH_FOR = timedelta(minutes=1)
CHECK_INTERVAL = 1.0
CHECK_HOLDS_FOR = 3.0
SHUNNED_FOR = 15.0
CALL_DEADLINE = 5


class Replica:
    def __init__(self, place: dict[str, Any], clock: Callable[[], float] = time.monotonic) -> None:
        self.address = address(place)
        self._place, self._clock = place, clock
        self._fit_until = self._shunned_until = float("-inf")
        self._trouble: str | None = None

    def read(self, reading: Callable[[], T], *, by: str) -> T:
        if self._shunned_until <= self._clock() < self._fit_until and not _has_just_written(by):
            try:
                with self._in_place_of_primary():
                    return reading()
            except db.Error as error:
                # A check may well pass where this query fails again.
                self._shunned_until = self._clock() + SHUNNED_FOR
                self._note(_failure(error))
        return reading()

    def check(self) -> None:
        began = self._clock()
        trouble = self.find_trouble()
        # The result expires by itself, so a check that hangs cannot prolong the last one.
        self._fit_until = float("-inf") if trouble else began + CHECK_HOLDS_FOR
        if trouble or self._shunned_until <= began:
            self._note(trouble)

    def find_trouble(self) -> str:
        """Why it is not fit; empty if it is. The heartbeats that it has show how far it has got."""
        try:
            with self._in_place_of_primary():
                newest = Service.objects.order_by("-beat_at").first()
        except db.Error as error:
            return _failure(error)
        if newest is None:
            return "has no heartbeat of a monitor or a web node"
        if (lag := database_now() - newest.beat_at) > MAX_LAG:
            return f"is {roughly(lag)} behind"
        same = Service.objects.filter(pk=newest.pk, name=newest.name, beat_at__gte=newest.beat_at)
        return "" if retrying(same.exists)() else "has a heartbeat that the primary lacks"

    def _note(self, trouble: str) -> None:
        if trouble and not self._trouble:
            logger.warning("Reading from the primary: the replica %s %s", self.address, trouble)
        elif not trouble and self._trouble != "":
            logger.info("Reading history from the replica %s", self.address)
        self._trouble = trouble

    @contextmanager
    def _in_place_of_primary(self) -> Iterator[None]:
        """For this thread alone. Rows that are used after the block load more from the primary."""
        primary = db.connections[db.DEFAULT_DB_ALIAS]
        db.connections[db.DEFAULT_DB_ALIAS] = stand_in = self._connection(like=primary)
        try:
            yield
        finally:
            db.connections[db.DEFAULT_DB_ALIAS] = primary
            stand_in.close()

    def _connection(self, like: BaseDatabaseWrapper) -> BaseDatabaseWrapper:
        options = self._place["OPTIONS"] | {
            "read_timeout": CALL_DEADLINE,
            "write_timeout": CALL_DEADLINE,
            # The server then refuses every write, whatever the account's privileges.
            "init_command": "SET SESSION TRANSACTION READ ONLY",
        }
        wrapper = load_backend(self._place["ENGINE"]).DatabaseWrapper
        made: BaseDatabaseWrapper = wrapper(like.settings_dict | self._place | {"OPTIONS": options})
        return made


def _failure(error: Exception) -> str:
    return f"cannot be read: {error.args[-1] if error.args else 'the connection was lost'}"


def _has_just_written(actor: str) -> bool:
    """Every change commits an audit entry with it, on whichever node it is made."""
    since = database_now() - WRITES_ARE_FRESH_FOR
    return AuditEntry.objects.filter(actor=actor, at__gte=since).exists()


_shared: Replica | None = None
_starting = threading.Lock()


def shared() -> Replica | None:
    """This process's. Its checks start at the first use, as a thread does not survive a fork."""
    global _shared
    with _starting:
        if _shared is None and settings.TICKWORK_REPLICA:
            _shared = Replica(settings.TICKWORK_REPLICA)
            Loop("Checking the replica", _shared.check, CHECK_INTERVAL).start()
    return _shared


def read(reading: Callable[[], T], *, by: str, unless: bool = False) -> T:
    """Call `reading` on the replica if that will do for the actor named `by`, else on the primary.

    It may be called twice. It must decide nothing, and return no lazy query.
    """
    replica = None if unless else shared()
    return replica.read(reading, by=by) if replica else reading()
