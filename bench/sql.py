"""The SQL that several benches write by hand."""

from typing import Any

from django.db import connection


def rows(sql: str) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(sql)
        return list(cursor.fetchall())


def value(sql: str) -> str:
    """The last column of the first row, which is also where SHOW STATUS puts it."""
    return str(rows(sql)[0][-1])


def joined(*parts: str) -> str:
    return f"CONCAT({', '.join(parts)})" if connection.vendor == "mysql" else " || ".join(parts)


def earlier(column: str, seconds: int | str) -> str:
    if connection.vendor == "mysql":
        return f"{column} - INTERVAL {seconds} SECOND"
    return f"datetime(substr({column}, 1, 19), -{seconds} || ' seconds') || substr({column}, 20)"
