"""Django's engine, but it goes on working while the server begins a transaction or makes a write.

One statement at most is unanswered. Its answer is read before anything else is sent.
"""

from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

import MySQLdb
from django.db import NotSupportedError
from django.db.backends.mysql import base
from MySQLdb.connections import Connection
from MySQLdb.constants import FIELD_TYPE

from tickwork.core.db.database import Unawaited
from tickwork.mysql_tls import TLS_ERROR

_DEADLOCK, _LOCK_TIMEOUT = 1213, 1205
# The first with SKIP LOCKED, not counting previews.
_OLDEST = {"MariaDB": (10, 6), "MySQL": (8, 0, 11)}


class Driver(Connection):  # type: ignore[misc]
    _has_begun = _is_owed_an_answer = False
    _failure: Exception | None = None

    def begin(self) -> None:
        self.send_ahead(b"BEGIN")
        self._has_begun = True

    def send_ahead(self, sql: bytes) -> None:
        self.catch_up()
        self.send_query(sql)
        self._is_owed_an_answer = True

    def catch_up(self) -> None:
        """A failure shows late, where a handler may take it for another. So it lasts."""
        if self._is_owed_an_answer:
            self._is_owed_an_answer = False
            try:
                self.read_query_result()
                self.discard_result()
            except MySQLdb.Error as error:
                self._failure = _as_django_classes_it(error)
        if self._failure:
            raise self._failure

    def query(self, query: Any) -> None:
        self.catch_up()
        try:
            super().query(query)
        except MySQLdb.OperationalError as error:
            # The server may have ended the transaction, and would commit what follows one by one.
            if self._has_begun and error.args[0] in (_DEADLOCK, _LOCK_TIMEOUT):
                self._failure = error
            raise

    def commit(self) -> None:
        self.catch_up()
        self._has_begun = False
        super().commit()

    def rollback(self) -> None:
        with suppress(MySQLdb.Error):
            self.catch_up()
        self._has_begun, self._failure = False, None
        super().rollback()


def _as_django_classes_it(error: Exception) -> Exception:
    is_broken_rule = error.args and error.args[0] in base.CursorWrapper.codes_for_integrityerror
    return MySQLdb.IntegrityError(*error.args) if is_broken_rule else error


class Cursor(base.CursorWrapper):
    def __init__(self, engine: "DatabaseWrapper") -> None:
        super().__init__(engine.connection.cursor())
        self._engine = engine

    def execute(self, query: str, args: Any = None) -> Any:
        # Whoever makes a savepoint means to go on after a failure.
        engine = self._engine
        if (
            isinstance(query, Unawaited)
            and engine.in_atomic_block
            and not any(engine.savepoint_ids)
        ):
            sql = self.cursor.mogrify(query, args).encode(engine.connection.encoding)
            self.cursor._executed = sql  # Where Django's log of queries looks.
            return engine.connection.send_ahead(sql)
        return super().execute(query, args)


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Driver:
        # The driver's own reader of instants is written in Python.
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

    def create_cursor(self, name: str | None = None) -> Cursor:
        return Cursor(self)

    def catch_up(self) -> None:
        if self.connection is not None:
            with self.wrap_database_errors:
                self.connection.catch_up()

    def _start_transaction_under_autocommit(self) -> None:
        """Django would turn autocommit off and on again, which is two round trips."""
        with self.wrap_database_errors:
            self.connection.begin()
