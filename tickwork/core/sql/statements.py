"""Building and sending hand-written SQL, for MySQL and SQLite alike."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections

from tickwork.core.db.database import batches, written_out
from tickwork.core.db.deferring import Deferrable

MOST_UNIONS = 100
FITS_SCHEMA = (
    "NOT EXISTS (SELECT 1 FROM tickwork_schema WHERE %s NOT BETWEEN oldest_served AND version)"
)


def fetch(sql: str, *values: Any) -> list[tuple[Any, ...]]:
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        cursor.execute(sql, values)
        return list(cursor.cursor.fetchall())


def fetch_each(statements: Sequence[tuple[str, Sequence[Any]]]) -> list[Sequence[tuple[Any, ...]]]:
    """The rows of each statement, given with its values. They share one round trip."""
    if len(statements) < 2 or not is_mysql():
        return [fetch(sql, *values) for sql, values in statements]
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        together = "; ".join([sql for sql, _ in statements])
        cursor.execute(together, [value for _, values in statements for value in values])
        answers = [cursor.fetchall()]
        while len(answers) < len(statements):
            cursor.nextset()
            answers.append(cursor.fetchall())
        return answers


def send(sql: str, *values: Any) -> None:
    """In a transaction, it may wait for the next statement. See `db.deferring`."""
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        cursor.execute(Deferrable(sql), values)


def placeholders(values: Collection[object]) -> str:
    return f"({', '.join(['%s'] * len(values)) or 'NULL'})"


def id_set(numbers: Iterable[int]) -> str:
    return f"({written_out(numbers)})"


def instant(moment: datetime) -> object:
    return connections[DEFAULT_DB_ALIAS].ops.adapt_datetimefield_value(moment)


def is_mysql() -> bool:
    return connections[DEFAULT_DB_ALIAS].vendor == "mysql"


def for_update(*, skip_locked: bool = False) -> str:
    if not is_mysql():
        return ""  # On SQLite the transaction has locked everything.
    return " FOR UPDATE SKIP LOCKED" if skip_locked else " FOR UPDATE"


def for_share() -> str:
    return " LOCK IN SHARE MODE" if is_mysql() else ""


def ordered_join() -> str:
    """A join that reads its tables in the order written, whatever the statistics say."""
    return "STRAIGHT_JOIN" if is_mysql() else "CROSS JOIN"


def union(selects: Sequence[str]) -> str:
    """Each keeps its own order, limit and locks."""
    if len(selects) == 1:
        return selects[0]
    if is_mysql():
        return f"({') UNION ALL ('.join(selects)})"
    if len(selects) > MOST_UNIONS:  # SQLite allows only so many on one level.
        return union([union(batch) for batch in batches(selects, MOST_UNIONS)])
    return " UNION ALL ".join(f"SELECT * FROM ({select})" for select in selects)
