"""The definitions that a trigger has read lately. A definition never changes."""

from collections.abc import Callable, Collection

from tickwork.core.models import Definition

MOST_KEPT = 1024
LONGEST_KEPT = 8192

ById = dict[int, Definition]

_kept: ById | None = None


def start_anew() -> None:
    """Until this is called, nothing is kept. After a restore, an id may mean another row."""
    global _kept
    _kept = {}


def remembered(ids: Collection[int], read: Callable[[Collection[int]], ById]) -> ById:
    if (kept := _kept) is None:
        return read(ids)
    known = {pk: each for pk in ids if (each := kept.get(pk))}
    if len(known) == len(ids):
        return known
    new = read([pk for pk in ids if pk not in known])
    if len(kept) > MOST_KEPT:
        kept.clear()
    kept.update((pk, each) for pk, each in new.items() if _is_worth_keeping(each))
    return known | new


def _is_worth_keeping(definition: Definition) -> bool:
    """That of a one-off run serves once, and would only push out those of tasks."""
    return bool(definition.task_name) and len(definition.json) <= LONGEST_KEPT
