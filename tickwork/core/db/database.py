"""Talking to a database that may deadlock, hang, restart or turn read-only."""

import functools
import math
import random
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from django.db import (
    InterfaceError,
    OperationalError,
    connection,
    transaction,
)
from django.db.models.expressions import RawSQL

from tickwork.common import data_folder
from tickwork.core.db.deferring import send_deferred

P = ParamSpec("P")
T = TypeVar("T")

# Trouble with the server or the connection, as opposed to a write that can never succeed.
OUTAGES = (OperationalError, InterfaceError)

CALL_DEADLINE = 8
LOCK_DEADLINE = 6
IDLE_DEADLINE = 5
_IDLE_MARGIN = 1
RETRY_WINDOW = 2.0
MAX_TRIES = 5
BATCH_SIZE = 500
# From 200 values on, MySQL goes by an index's averages, and reads all of one that is mostly null.
IDS_AT_ONCE = 190
_MYSQL_FULL = (1021, 1114)  # "Disk full", and "The table is full", as InnoDB says it.


class BucketOutage(OperationalError):
    """Trouble with the bucket. It is one of `OUTAGES`, as the remedy is the same: try again."""


def use_deadlines() -> None:
    """Give every later call of this process a deadline. Roles do; migrations must not."""
    if connection.vendor == "mysql":
        connection.settings_dict["OPTIONS"].update(
            read_timeout=CALL_DEADLINE,
            write_timeout=CALL_DEADLINE,
            # The server hangs up on a node that froze inside a transaction, which frees its locks.
            init_command=(
                f"SET wait_timeout={IDLE_DEADLINE}, innodb_lock_wait_timeout={LOCK_DEADLINE}"
            ),
        )
        connection.close()


def seconds_until_idle() -> float:
    """Until just before the server hangs up on this thread's connection, if that stays unused."""
    if connection.vendor != "mysql" or not (driver := connection.connection):
        return math.inf
    return float(driver.used_at + IDLE_DEADLINE - _IDLE_MARGIN - time.monotonic())


def retrying(function: Callable[P, T]) -> Callable[P, T]:
    """Repeat a call that is safe to repeat, if a deadlock or a dropped connection broke it."""

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        return _persist(lambda: function(*args, **kwargs), may_repeat=lambda: True)

    return wrapper


def transactional(function: Callable[P, T]) -> Callable[P, T]:
    """Run a function as one transaction, repeated whole if it broke before its commit.

    A commit that was never answered may have happened, so that error is the caller's to handle.
    """

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        committing = False

        def commit() -> T:
            nonlocal committing
            with transaction.atomic(savepoint=False):
                result = function(*args, **kwargs)
                send_deferred()
                committing = True
            return result

        if connection.in_atomic_block:
            return function(*args, **kwargs)
        return _persist(commit, may_repeat=lambda: not committing)

    return wrapper


def _persist(call: Callable[[], T], may_repeat: Callable[[], bool]) -> T:
    if connection.in_atomic_block:
        return call()
    give_up_at = time.monotonic() + RETRY_WINDOW
    tries = 0
    while True:
        try:
            return call()
        except OUTAGES:
            # Only a new connection finds the new primary after a failover.
            connection.close()
            tries += 1
            if tries == MAX_TRIES or time.monotonic() > give_up_at or not may_repeat():
                raise
            time.sleep(random.uniform(0, 0.005 * 2**tries))


@contextmanager
def then_resting() -> Iterator[None]:
    """For one of many transactions. SQLite's one lock is left to the others for as long again."""
    began = time.monotonic()
    yield
    if connection.vendor != "mysql":
        time.sleep(time.monotonic() - began)


def explain(error: Exception) -> str:
    """One line on a database error, which says where the database is."""
    if isinstance(error, BucketOutage):
        return str(error)
    detail = " ".join(str(error.args[-1] if error.args else error).split())
    why = "its disk is full" if is_disk_full(error) else detail or "the connection was lost"
    return f"Cannot use the database {address(connection.settings_dict)}: {why}"


def address(where: Mapping[str, Any]) -> str:
    """Where the database of these connection settings is."""
    if where["PORT"]:
        return f"{where['HOST']}:{where['PORT']}/{where['NAME']}"
    return f"{where['NAME']} at {where['HOST']}" if where["HOST"] else str(where["NAME"])


def is_disk_full(error: BaseException) -> bool:
    if connection.vendor == "mysql":
        return bool(error.args) and error.args[0] in _MYSQL_FULL
    # SQLite says FULL only of a write. With no room for its other files, it blames I/O.
    name = getattr(error.__cause__, "sqlite_errorname", "")
    if name.startswith(("SQLITE_IOERR", "SQLITE_CANTOPEN")):
        return data_folder.is_full(Path(connection.settings_dict["NAME"]).parent)
    return name == "SQLITE_FULL"


def statement_bytes() -> int:
    """How many bytes of data one statement may carry, even if escaping doubles them."""
    most = 512 * 1024
    if connection.vendor != "mysql":
        return most
    with connection.cursor() as cursor:
        cursor.execute("SELECT @@max_allowed_packet")
        return min(most, int(cursor.fetchone()[0]) // 3)


def read_instant(value: datetime | str) -> datetime:
    """An instant from a hand-written query: MySQL gives it without a zone, SQLite as text."""
    return (datetime.fromisoformat(value) if isinstance(value, str) else value).replace(tzinfo=UTC)


def id_list(ids: Iterable[int]) -> RawSQL:
    """For `__in`. The ORM takes longer to prepare a list of ids than the database to find them."""
    return RawSQL(written_out(ids), ())


def written_out(ids: Iterable[int]) -> str:
    """The ids as SQL, for the brackets of an `IN`. Anything but a whole number is refused."""
    return ", ".join([f"{pk:d}" for pk in ids]) or "NULL"


def batches(items: Sequence[T], size: int = BATCH_SIZE) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
