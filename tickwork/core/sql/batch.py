"""Several queries in one round trip, which shortens the time for which a claim holds its locks."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from tickwork.core.sql.statements import fetch, fetch_each, union

T = TypeVar("T")


class Query(NamedTuple, Generic[T]):
    columns: tuple[str, ...]
    source: str  # All that follows FROM.
    read: Callable[[Sequence[Any]], T]
    values: Sequence[object] = ()

    @property
    def sql(self) -> str:
        return f"SELECT {', '.join(self.columns)} FROM {self.source}"

    def fetch(self) -> list[T]:
        return list(map(self.read, fetch(self.sql, *self.values)))


class _Added(NamedTuple):
    query: Query[Any]
    answer: list[Any]


class Batch:
    """The lists that `add` returns are filled by `send`, in no particular order.

    Queries of the same columns make one statement. Statements execute in the order of their first
    query, and each sees what was committed before it.
    """

    def __init__(self) -> None:
        self._by_columns: defaultdict[tuple[str, ...], list[_Added]] = defaultdict(list)

    def add(self, *queries: Query[T]) -> list[T]:
        answer: list[T] = []
        for query in queries:
            self._by_columns[query.columns].append(_Added(query, answer))
        return answer

    def send(self) -> None:
        groups = self._by_columns.values()
        for group, rows in zip(groups, fetch_each([*map(_statement, groups)]), strict=True):
            for row in rows:
                query, answer = group[row[-1]]
                answer.append(query.read(row[:-1]))


def _statement(group: Sequence[_Added]) -> tuple[str, list[object]]:
    """Each row ends with the number of its query."""
    columns = ", ".join(group[0].query.columns)
    selects = [f"SELECT {columns}, {n} FROM {each.query.source}" for n, each in enumerate(group)]
    return union(selects), [value for each in group for value in each.query.values]
