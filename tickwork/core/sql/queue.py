"""The queue's entries."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from tickwork.core.db.database import batches, read_instant
from tickwork.core.db.indexes import hint
from tickwork.core.db.row_mapping import shape_of
from tickwork.core.models import Definition, Project, QueueEntry
from tickwork.core.sql.batch import Query
from tickwork.core.sql.rows import load
from tickwork.core.sql.statements import (
    MOST_UNIONS,
    fetch,
    for_update,
    id_set,
    ordered_join,
    placeholders,
    send,
    union,
)
from tickwork.spec import forward_compat
from tickwork.spec.resources import ResourceRequest

_IN_ORDER = "`rank`, due_at, run_id"
_READY_COLUMNS = (
    *_IN_ORDER.split(", "),
    *("project_id", "lane", "limit_id", "target", "`user`", "capability"),
    *("millicpus", "memory", "locks"),
)


class Candidate(NamedTuple):
    """An entry that a claim has locked. These compare in the queue's order."""

    rank: int
    due_at: datetime
    run_id: int
    project_id: int
    limit_id: int | None
    is_capped: bool
    has_parent: bool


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
    project_id: int
    lane: str
    limit_id: int | None
    target: str
    user: str
    capability: str
    demand: ResourceRequest

    @property
    def place(self) -> tuple[int, datetime, int]:
        return self.rank, self.due_at, self.run_id


def entries_by(index: str) -> str:
    return f"tickwork_queueentry {hint(index)}"


def _is_startable(only: Collection[int] | None) -> str:
    """Conditions on an entry's definition: this release can read it, and it is one of `only`."""
    runs = "SELECT 1 FROM tickwork_run r WHERE r.id = run_id AND definition_id IN"
    conditions = ""
    if avoided := forward_compat.avoided():
        conditions += f" AND NOT EXISTS ({runs} {id_set(avoided)})"
    if only is not None:
        conditions += f" AND EXISTS ({runs} {id_set(only)})"
    return conditions


def any_ready(targets: Sequence[str], users: Sequence[str]) -> bool:
    sql = (
        f"SELECT 1 FROM {entries_by('claim_order')} WHERE stage = 'ready'{_is_startable(None)} "
        f"AND target IN {placeholders(targets)} AND `user` IN {placeholders(users)} LIMIT 1"
    )
    return bool(fetch(sql, *targets, *users))


# With a script and a bundle of someone else's that its text mentions.
Suspect = tuple[Definition, str | None, str | None]


def superusers_definitions(targets: Sequence[str]) -> Query[Suspect]:
    """Those of ready runs. One that mentions several scripts or bundles comes several times."""
    shape = shape_of(Definition)
    ready = (
        f"SELECT DISTINCT r.definition_id FROM {entries_by('claim_order')} {ordered_join()} "
        f"tickwork_run r WHERE stage = 'ready' AND target IN {placeholders(targets)} "
        "AND r.id = run_id"
    )
    source = (
        f"({ready}) ready JOIN tickwork_definition d ON d.id = ready.definition_id "
        "LEFT JOIN tickwork_script s ON s.project_id = d.project_id AND INSTR(d.json, s.name) "
        "AND EXISTS (SELECT 1 FROM tickwork_scriptversion v WHERE v.script_id = s.id "
        "AND v.number = s.latest AND v.deleted_at IS NULL AND NOT v.by_superuser) "
        "LEFT JOIN tickwork_bundle b ON b.project_id = d.project_id AND INSTR(d.json, b.name) "
        "AND EXISTS (SELECT 1 FROM tickwork_bundleversion w WHERE w.bundle_id = b.id "
        "AND w.number = b.latest AND b.deleted_at IS NULL AND NOT w.by_superuser) "
        "WHERE d.by_superuser AND NOT EXISTS (SELECT 1 FROM tickwork_project p "
        "WHERE p.id = d.project_id AND p.has_editors_variable)"
    )
    columns = *shape.columns_of("d"), "s.name AS script", "b.name AS bundle"
    return Query(columns, source, lambda row: (shape.read(row[:-2]), row[-2], row[-1]), targets)


def front(project_id: int, count: int, only: Collection[int] | None) -> Query[Ready]:
    """A project's first ready entries."""
    source = (
        f"{entries_by('project_order')} WHERE project_id = {project_id:d} AND stage = 'ready'"
        f"{_is_startable(only)} ORDER BY {_IN_ORDER} LIMIT {count:d}"
    )
    return Query(_READY_COLUMNS, source, _read_ready)


def by_lane(
    project_id: int, stage: str, lanes: tuple[str, str], count: int, only: Collection[int] | None
) -> Query[Ready]:
    """Its first entries from one lane up to another, lane by lane."""
    # With the bounds given, this is a range of the index. A subquery would walk along each lane.
    source = (
        f"{entries_by('lane_order')} WHERE project_id = {project_id:d} AND stage = %s AND "
        f"lane >= %s AND lane < %s{_is_startable(only)} ORDER BY lane, {_IN_ORDER} LIMIT {count:d}"
    )
    return Query(_READY_COLUMNS, source, _read_ready, (str(stage), *lanes))


def _read_ready(row: Sequence[Any]) -> Ready:
    return Ready._make((row[0], read_instant(row[1]), *row[2:-3], _read_demand(*row[-3:])))


_read_demand = lru_cache(ResourceRequest.read)


def lock_first_of_lanes(
    counts: Mapping[tuple[int, str], int],
    avoided_limits: Collection[int],
    only: Collection[int] | None,
) -> list[Candidate]:
    """Lock the given number of entries of each project and lane, skipping locked ones."""
    if not counts:
        return []
    select = (
        f"SELECT {_IN_ORDER}, project_id, limit_id, "
        "(SELECT capacity FROM tickwork_limit l WHERE l.id = limit_id) IS NOT NULL, "
        "(SELECT parent_id FROM tickwork_run r WHERE r.id = run_id) IS NOT NULL "
        f"FROM {entries_by('lane_order')} WHERE stage = 'ready'{_is_startable(only)}"
    )
    if avoided_limits:
        select += f" AND (limit_id IS NULL OR limit_id NOT IN {id_set(avoided_limits)})"
    selects = [
        f"{select} AND project_id = {project:d} AND lane = %s "
        f"ORDER BY {_IN_ORDER} LIMIT {count:d}{for_update(skip_locked=True)}"
        for (project, _), count in counts.items()
    ]
    rows = fetch(union(selects), *(lane for _, lane in counts))
    return [Candidate(rank, read_instant(due), *rest) for rank, due, *rest in rows]


def ready_and_parked(limit_ids: Collection[int], most_parked: int) -> list[Place]:
    """All that are ready behind these limits, and the first that are parked, limit by limit."""
    select = _select_places(f"limit_id IN {id_set(limit_ids)}")
    parked = f"{select} = 'parked' ORDER BY limit_id, {_IN_ORDER} LIMIT {most_parked:d}"
    return _places([f"{select} = 'ready'", parked])


def first_parked(counts: Mapping[int, int]) -> list[Place]:
    """The first parked entries of each limit's line."""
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
