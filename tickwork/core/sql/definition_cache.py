"""The definitions that a trigger has read lately. A definition never changes."""

from collections.abc import Callable, Collection
from typing import Any

MOST_KEPT = 1024
LONGEST_KEPT = 8192

Row = tuple[Any, ...]  # Its first column is the id.

_kept: dict[int, Row] | None = None


def start_anew() -> None:
    """Until this is called, nothing is kept. After a restore, an id may mean another row."""
    global _kept
    _kept = {}


def remembered(ids: Collection[int], read: Callable[[Collection[int]], list[Row]]) -> list[Row]:
    if (kept := _kept) is None:
        return read(ids)
    known = {pk: row for pk in ids if (row := kept.get(pk))}
    new = read([pk for pk in ids if pk not in known])
    if len(kept) > MOST_KEPT:
        kept.clear()
    kept.update((row[0], row) for row in new if _is_small(row))
    return [*known.values(), *new]


def _is_small(row: Row) -> bool:
    return sum(len(value) for value in row if isinstance(value, str)) <= LONGEST_KEPT
