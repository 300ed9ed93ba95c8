"""Django's engine, with TLS modes, a check of the version, and fewer round trips."""

import time
from contextlib import closing
from datetime import datetime
from functools import partial
from typing import Any

import MySQLdb
from django.db import NotSupportedError
from django.db.backends.mysql import base
from MySQLdb.connections import Connection
from MySQLdb.constants import FIELD_TYPE

from tickwork.common.mysql_tls import TLS_ERROR
from tickwork.core.db.deferring import Deferrable

MOST_DEFERRED = 64 * 1024  # Bytes, so that what follows still fits the packet.
_DEADLOCK, _LOCK_TIMEOUT = 1213, 1205
_NO_MORE_RESULTS = -1
# The first with SKIP LOCKED, not counting previews.
_OLDEST = {"MariaDB": (10, 6), "MySQL": (8, 0, 11)}


class Driver(Connection):  # type: ignore[misc]
    """A deadlock lasts until the rollback, even if a handler swallows it.

    The server has ended the transaction, and would commit what follows one statement at a time.
    The failure of a deferred statement lasts too, as its sender has gone on.
    """

    _has_begun = _has_query_failed = False
    _failure: Exception | None = None
    deferred: tuple[bytes, ...] = ()
    used_at = 0.0

    def begin(self) -> None:
        self.deferred, self._has_begun = (b"BEGIN",), True

    def query(self, query: Any) -> None:
        if self._failure:
            raise self._failure
        self.used_at = time.monotonic()
        deferred, self.deferred = self.deferred, ()
        unanswered, self._has_query_failed = len(deferred), False
        try:
            super().query(b";".join([*deferred, query]) if deferred else query)
            while unanswered:
                self.discard_result()
                unanswered -= 1
                super().next_result()
        except MySQLdb.Error as error:
            self._note(error, is_of_deferred=unanswered > 0)
            raise

    def next_result(self) -> int:
        # Closing the cursor would fail as well, with an error that Django does not make its own.
        if self._has_query_failed:
            return _NO_MORE_RESULTS
        try:
            return int(super().next_result())
        except MySQLdb.Error as error:
            self._note(error)
            raise

    def store_result(self) -> Any:
        """A query that has already sent some rows fails here."""
        try:
            return super().store_result()
        except MySQLdb.Error as error:
            self._note(error)
            raise

    def _note(self, error: Exception, *, is_of_deferred: bool = False) -> None:
        self._has_query_failed = True
        if self._has_begun and (is_of_deferred or error.args[0] in (_DEADLOCK, _LOCK_TIMEOUT)):
            self._failure = error

    def commit(self) -> None:
        if self._failure:
            raise self._failure
        self._has_begun = False
        super().commit()

    def rollback(self) -> None:
        self._has_begun, self._failure, self.deferred = False, None, ()
        super().rollback()


class CursorWrapper(base.CursorWrapper):
    def __init__(self, cursor: Any, *, may_defer: bool) -> None:
        super().__init__(cursor)
        self._may_defer = may_defer

    def execute(self, query: Any, args: Any = None) -> Any:
        if self._may_defer and isinstance(query, Deferrable):
            cursor, driver = self.cursor, self.cursor.connection
            # The driver has no public way to do these two, and Django's log of queries needs both.
            query, args = cursor._mogrify(query, args), None
            cursor._executed = query
            if len(query) + sum(map(len, driver.deferred)) <= MOST_DEFERRED:
                driver.deferred += (query,)
                return None
        return super().execute(query, args)


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Driver:
        # The driver's own reader of instants is written in Python, and many times slower.
        readers = conn_params["conv"] | {FIELD_TYPE.DATETIME: datetime.fromisoformat}
        tls = conn_params.pop("tls")
        try:
            driver: Driver = tls.connect(partial(Driver, **conn_params | {"conv": readers}))
        except ConnectionError as error:
            raise MySQLdb.OperationalError(TLS_ERROR, str(error)) from None
        return driver

    def check_database_version_supported(self) -> None:
        """Django calls this on a process's first connection, and again until it has passed."""
        name, version = self.display_name, self.mysql_version
        if version < _OLDEST[name]:
            self.close()
            found, oldest = (".".join(map(str, each)) for each in (version, _OLDEST[name]))
            raise NotSupportedError(
                f"{name} {found} lacks SKIP LOCKED. Tickwork needs {name} {oldest} or later"
            )

    def _start_transaction_under_autocommit(self) -> None:
        """Django would turn autocommit off and on again, which is two round trips."""
        with self.wrap_database_errors:
            self.connection.begin()

    def create_cursor(self, name: str | None = None) -> CursorWrapper:
        # Whoever sets a savepoint means to catch the errors of just the statements after it.
        may_defer = self.in_atomic_block and not any(self.savepoint_ids)
        return CursorWrapper(self.connection.cursor(), may_defer=may_defer)

    def send_deferred(self) -> None:
        if (driver := self.connection) and driver.deferred:
            last, driver.deferred = driver.deferred[-1], driver.deferred[:-1]
            with self.wrap_database_errors, closing(self.create_cursor()) as cursor:
                cursor.execute(last)

    def _commit(self) -> None:
        self.send_deferred()
        super()._commit()  # type: ignore[misc]
