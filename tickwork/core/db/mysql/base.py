"""Django's engine, with TLS modes, a check of the version, and a shorter start of transactions."""

from datetime import datetime
from functools import partial
from typing import Any

import MySQLdb
from django.db import NotSupportedError
from django.db.backends.mysql import base
from MySQLdb.connections import Connection
from MySQLdb.constants import FIELD_TYPE

from tickwork.common.mysql_tls import TLS_ERROR

_DEADLOCK, _LOCK_TIMEOUT = 1213, 1205
# The first with SKIP LOCKED, not counting previews.
_OLDEST = {"MariaDB": (10, 6), "MySQL": (8, 0, 11)}


class Driver(Connection):  # type: ignore[misc]
    """A deadlock lasts until the rollback, even if a handler swallows it.

    The server has ended the transaction, and would commit what follows one statement at a time.
    """

    _has_begun = False
    _failure: Exception | None = None

    def begin(self) -> None:
        self.query(b"BEGIN")
        self._has_begun = True

    def query(self, query: Any) -> None:
        if self._failure:
            raise self._failure
        try:
            super().query(query)
        except MySQLdb.OperationalError as error:
            if self._has_begun and error.args[0] in (_DEADLOCK, _LOCK_TIMEOUT):
                self._failure = error
            raise

    def commit(self) -> None:
        if self._failure:
            raise self._failure
        self._has_begun = False
        super().commit()

    def rollback(self) -> None:
        self._has_begun, self._failure = False, None
        super().rollback()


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
