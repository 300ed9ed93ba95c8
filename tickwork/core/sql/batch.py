"""Several queries in one statement, which saves round trips while a claim holds its locks."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, Generic, NamedTuple, TypeVar

from tickwork.core.sql.statements import fetch, union

T = TypeVar("T")


class Query(NamedTuple, Generic[T]):
    columns: tuple[str, ...]
    source: str  # All that follows FROM.
    read: Callable[[Sequence[Any]], T]
    values: Sequence[object] = ()

    def fetch(self) -> list[T]:
        sql = f"SELECT {', '.join(self.columns)} FROM {self.source}"
        return list(map(self.read, fetch(sql, *self.values)))


class Batch:
    """The lists that `add` returns are filled by `send`, in no particular order."""

    def __init__(self) -> None:
        self._queries: list[tuple[Query[Any], list[Any]]] = []

    def add(self, *queries: Query[T]) -> list[T]:
        answer: list[T] = []
        self._queries += [(query, answer) for query in queries]
        return answer

    def send(self) -> None:
        if not self._queries:
            return
        # Each kind of row has columns of its own, as a union gives a column only one type.
        spans: dict[tuple[str, ...], slice] = {}
        width = 1
        for query, _ in self._queries:
            if query.columns not in spans:
                spans[query.columns] = slice(width, width := width + len(query.columns))
        selects, readers = [], []
        for number, (query, answer) in enumerate(self._queries):
            columns = [str(number), *["NULL"] * (width - 1)]
            columns[span := spans[query.columns]] = query.columns
            selects.append(f"SELECT {', '.join(columns)} FROM {query.source}")
            readers.append((answer, query.read, span))
        values = [value for query, _ in self._queries for value in query.values]
        for row in fetch(union(selects), *values):
            answer, read, span = readers[row[0]]
            answer.append(read(_with_integers(row[span]) if len(spans) > 1 else row[span]))


def _with_integers(row: Sequence[Any]) -> list[Any]:
    """MariaDB makes a decimal of an unsigned column that it unites with NULL."""
    return [int(value) if type(value) is Decimal else value for value in row]
