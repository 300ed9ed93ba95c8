"""The queue's entries."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime
from itertools import chain, product
from typing import Any, NamedTuple

from tickwork.core.db.database import batches, read_instant
from tickwork.core.db.indexes import hint
from tickwork.core.db.row_shapes import shape_of
from tickwork.core.models import Project, QueueEntry
from tickwork.core.queueing.demands import Demand
from tickwork.core.specs import later_fields
from tickwork.core.sql.rows import load
from tickwork.core.sql.statements import (
    MOST_UNIONS,
    fetch,
    for_update,
    id_set,
    placeholders,
    send,
    union,
)

_IN_ORDER = "`rank`, due_at, run_id"
_only_definitions = ContextVar[Collection[int] | None]("only_definitions", default=None)


class Candidate(NamedTuple):
    """These compare in the queue's order."""

    rank: int
    due_at: datetime
    run_id: int
    limit_id: int | None
    is_capped: bool
    is_plain: bool  # Whether it needs no resources and no named locks.
    has_line: bool  # Whether runs are parked behind its limit.


class Place(NamedTuple):
    """An entry in the line behind a limit. These too compare in the queue's order."""

    rank: int
    due_at: datetime
    run_id: int
    limit_id: int
    stage: str
    target: str
    user: str


class Ready(NamedTuple):
    """An entry that was read without a lock. These also compare in the queue's order."""

    rank: int
    due_at: datetime
    run_id: int
    lane: str
    limit_id: int | None
    target: str
    user: str
    demand: Demand

    @property
    def place(self) -> tuple[int, datetime, int]:
        return self.rank, self.due_at, self.run_id


def entries_by(index: str) -> str:
    return f"tickwork_queueentry {hint(index)}"


@contextmanager
def only_definitions(ids: Collection[int] | None) -> Iterator[None]:
    """Within this, a run of any other definition does not count as ready. None stands for all."""
    outer = _only_definitions.set(ids)
    try:
        yield
    finally:
        _only_definitions.reset(outer)


def _is_ready() -> str:
    """The condition for an entry that is ready, and whose definition this node may start."""
    runs = "SELECT 1 FROM tickwork_run r WHERE r.id = run_id AND definition_id IN"
    condition = "stage = 'ready'"
    if avoided := later_fields.avoided():
        condition += f" AND NOT EXISTS ({runs} {id_set(avoided)})"
    if (only := _only_definitions.get()) is not None:
        condition += f" AND EXISTS ({runs} {id_set(only)})"
    return condition


def _is_for(targets: Sequence[str], users: Sequence[str]) -> str:
    return f"target IN {placeholders(targets)} AND `user` IN {placeholders(users)}"


def any_ready(targets: Sequence[str], users: Sequence[str]) -> bool:
    sql = (
        f"SELECT 1 FROM {entries_by('claim_order')} "
        f"WHERE {_is_ready()} AND {_is_for(targets, users)} LIMIT 1"
    )
    return bool(fetch(sql, *targets, *users))


def lock_any_ready(
    targets: Sequence[str], users: Sequence[str], avoided_limits: Collection[int], count: int
) -> list[Candidate]:
    """In no order, which spares a select for each target and user."""
    sql = _lock_first("claim_order", _is_for(targets, users), avoided_limits, count, order="")
    return _candidates(sql, *targets, *users)


def lock_first_ready(
    targets: Sequence[str], users: Sequence[str], avoided_limits: Collection[int], count: int
) -> list[Candidate]:
    """So many of each target and user. One range for all would have to sort the whole backlog."""
    where = "target = %s AND `user` = %s"
    select = _lock_first("claim_order", where, avoided_limits, count)
    return [
        candidate
        for batch in batches(list(product(targets, users)), MOST_UNIONS)
        for candidate in _candidates(union([select] * len(batch)), *chain(*batch))
    ]


def lock_first_of_lane(
    project_id: int, lane: str, avoided_limits: Collection[int], count: int
) -> list[Candidate]:
    sql = _lock_first("lane_order", "project_id = %s AND lane = %s", avoided_limits, count)
    return _candidates(sql, project_id, lane)


def _lock_first(
    index: str,
    where: str,
    avoided: Collection[int],
    count: int,
    order: str = f"ORDER BY {_IN_ORDER}",
) -> str:
    capacity = "(SELECT capacity FROM tickwork_limit l WHERE l.id = limit_id)"
    parked = (
        f"(SELECT 1 FROM tickwork_queueentry p {hint('limit_order')} "
        "WHERE p.limit_id = tickwork_queueentry.limit_id AND p.stage = 'parked' LIMIT 1)"
    )
    is_plain = "millicpus = 0 AND memory = 0 AND locks = ''"
    avoid = f"AND (limit_id IS NULL OR limit_id NOT IN {id_set(avoided)})" if avoided else ""
    return (
        f"SELECT {_IN_ORDER}, limit_id, {capacity} IS NOT NULL, {is_plain}, {parked} IS NOT NULL "
        f"FROM {entries_by(index)} WHERE {_is_ready()} AND {where} {avoid} "
        f"{order} LIMIT {count:d}{for_update(skip_locked=True)}"
    )


def _candidates(sql: str, *values: Any) -> list[Candidate]:
    return [Candidate(rank, read_instant(due), *rest) for rank, due, *rest in fetch(sql, *values)]


def first_ready_of_project(project_id: int, count: int) -> list[Ready]:
    return _ready("project_order", f"ORDER BY {_IN_ORDER}", project_id, count)


def ready_by_lane(project_id: int, first_lane: str, count: int) -> list[Ready]:
    rest = f"AND lane >= %s ORDER BY lane, {_IN_ORDER}"
    return _ready("lane_order", rest, project_id, first_lane, count)


def _ready(index: str, rest: str, *values: Any) -> list[Ready]:
    sql = (
        f"SELECT {_IN_ORDER}, lane, limit_id, target, `user`, millicpus, memory, locks "
        f"FROM {entries_by(index)} WHERE project_id = %s AND {_is_ready()} {rest} LIMIT %s"
    )
    return [
        Ready(rank, read_instant(due), run, lane, limit, target, user, Demand.read(*demand))
        for rank, due, run, lane, limit, target, user, *demand in fetch(sql, *values)
    ]


def ready_and_parked(limit_ids: Collection[int], most_parked: int) -> list[Place]:
    """All that are ready behind these limits, and the first that are parked, limit by limit."""
    select = _select_places(f"limit_id IN {id_set(limit_ids)}")
    parked = f"{select} = 'parked' ORDER BY limit_id, {_IN_ORDER} LIMIT {most_parked:d}"
    return _places([f"{select} = 'ready'", parked])


def first_parked(counts: Mapping[int, int]) -> list[Place]:
    """So many of each limit's line."""
    selects = [
        f"{_select_places(f'limit_id = {limit:d}')} = 'parked' ORDER BY {_IN_ORDER} LIMIT {count:d}"
        for limit, count in counts.items()
    ]
    return [place for batch in batches(selects, MOST_UNIONS) for place in _places(batch)]


def _select_places(where: str) -> str:
    entries = entries_by("limit_order")
    columns = f"{_IN_ORDER}, limit_id, stage, target, `user`"
    return f"SELECT {columns} FROM {entries} WHERE {where} AND stage"


def _places(selects: Sequence[str]) -> list[Place]:
    return [Place(rank, read_instant(due), *rest) for rank, due, *rest in fetch(union(selects))]


def move_entries(run_ids: Collection[int], stage: str) -> None:
    send(f"UPDATE tickwork_queueentry SET stage = %s WHERE run_id IN {id_set(run_ids)}", stage)


def remove_entries(run_ids: Collection[int]) -> None:
    send(f"DELETE FROM tickwork_queueentry WHERE run_id IN {id_set(run_ids)}")


def queue_entries(run_ids: Collection[int]) -> dict[int, QueueEntry]:
    """Each with its project."""
    shape = shape_of(QueueEntry)
    sql = f"SELECT {shape.columns} FROM tickwork_queueentry WHERE run_id IN {id_set(run_ids)}"
    entries = list(map(shape.read, fetch(sql)))
    projects = load(Project, {entry.project_id for entry in entries})
    for entry in entries:
        entry.project = projects[entry.project_id]
    return {entry.pk: entry for entry in entries}
