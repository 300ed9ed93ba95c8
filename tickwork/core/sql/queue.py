"""The queue's entries."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from tickwork.core.db.database import batches, read_instant
from tickwork.core.db.indexes import hint
from tickwork.core.db.row_mapping import shape_of
from tickwork.core.models import Definition, Project, QueueEntry, Run
from tickwork.core.sql.batch import Batch, Query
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
_PLACE_COLUMNS = (*_IN_ORDER.split(", "), "limit_id", "stage", "target", "`user`")


class Candidate(NamedTuple):
    """A run that a claim has locked, with its entry."""

    run: Run
    rank: int
    lane: str
    is_capped: bool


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
    due_at: object  # As the driver gives it, since most of what is read is only compared.
    run_id: int
    project_id: int
    lane: str
    limit_id: int | None
    target: str
    user: str
    capability: str
    millicpus: int
    memory: int
    locks: str

    @property
    def demand(self) -> ResourceRequest:
        return _read_demand(self.millicpus, self.memory, self.locks)

    @property
    def place(self) -> tuple[Any, ...]:
        return self[:3]


_read_demand = lru_cache(ResourceRequest.read)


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
    return Query(_READY_COLUMNS, source, Ready._make)


def by_lane(
    project_id: int, stage: str, lanes: tuple[str, str], count: int, only: Collection[int] | None
) -> Query[Ready]:
    """Its first entries from one lane up to another, lane by lane."""
    # With the bounds given, this is a range of the index. A subquery would walk along each lane.
    source = (
        f"{entries_by('lane_order')} WHERE project_id = {project_id:d} AND stage = %s AND "
        f"lane >= %s AND lane < %s{_is_startable(only)} ORDER BY lane, {_IN_ORDER} LIMIT {count:d}"
    )
    return Query(_READY_COLUMNS, source, Ready._make, (str(stage), *lanes))


def lock_ready(run_ids: Collection[int], only: Collection[int] | None) -> list[Candidate]:
    """Lock and read those of these runs that are still ready, skipping locked ones."""
    if not run_ids:
        return []
    shape = shape_of(Run)
    sql = (
        f"SELECT {', '.join(shape.columns_of('r'))}, e.`rank`, e.lane, "
        "(SELECT capacity FROM tickwork_limit l WHERE l.id = e.limit_id) IS NOT NULL "
        f"FROM tickwork_run r {hint(None)} {ordered_join()} tickwork_queueentry e "
        f"WHERE r.id IN {id_set(run_ids)} AND e.run_id = r.id AND e.stage = 'ready'"
    )
    rows = fetch(sql + for_update(skip_locked=True))
    found = (Candidate(shape.read(row[:-3]), *row[-3:]) for row in rows)
    # An edit may have given it another definition since it was chosen.
    return [each for each in found if only is None or each.run.definition_id in only]


def lock_first_of_lanes(
    counts: Mapping[tuple[int, str], int],
    *,
    but_runs: Collection[int],
    but_limits: Collection[int],
    only: Collection[int] | None,
) -> list[int]:
    """Lock the given number of entries of each project and lane, skipping locked ones."""
    entries = entries_by("lane_order")
    select = f"SELECT run_id FROM {entries} WHERE stage = 'ready'{_is_startable(only)}"
    if but_runs:
        select += f" AND run_id + 0 NOT IN {id_set(but_runs)}"
    if but_limits:
        select += f" AND (limit_id IS NULL OR limit_id NOT IN {id_set(but_limits)})"
    selects = [
        f"{select} AND project_id = {project:d} AND lane = %s "
        f"ORDER BY {_IN_ORDER} LIMIT {count:d}{for_update(skip_locked=True)}"
        for (project, _), count in counts.items()
    ]
    return [run_id for (run_id,) in fetch(union(selects), *(lane for _, lane in counts))]


def ready_and_next(limit_ids: Collection[int]) -> list[Query[Place]]:
    """All that are ready behind these limits, and the first that is parked behind each."""
    ids = id_set(limit_ids)
    first = (
        f"SELECT run_id FROM {entries_by('limit_order')} WHERE limit_id = l.id "
        f"AND stage = 'parked' ORDER BY limit_id, stage, {_IN_ORDER} LIMIT 1"
    )
    return [
        _places(f"{entries_by('limit_order')} WHERE limit_id IN {ids} AND stage = 'ready'"),
        _places(
            f"tickwork_limit l {ordered_join()} tickwork_queueentry e "
            f"WHERE l.id IN {ids} AND e.run_id = ({first})"
        ),
    ]


def first_parked(counts: Mapping[int, int]) -> list[Place]:
    """The first parked entries of each limit's line."""
    parked = f"{entries_by('limit_order')} WHERE stage = 'parked' AND limit_id"
    places = []
    for some in batches(list(counts.items()), MOST_UNIONS):
        batch = Batch()
        lines = (f"{parked} = {limit:d} ORDER BY {_IN_ORDER} LIMIT {n:d}" for limit, n in some)
        found = batch.add(*map(_places, lines))
        batch.send()
        places += found
    return places


def _places(source: str) -> Query[Place]:
    return Query(_PLACE_COLUMNS, source, lambda row: Place(row[0], read_instant(row[1]), *row[2:]))


def move_entries(run_ids: Collection[int], stage: str) -> None:
    send(f"UPDATE tickwork_queueentry SET stage = %s WHERE run_id IN {id_set(run_ids)}", stage)


def remove_entries(run_ids: Collection[int]) -> None:
    send(f"DELETE FROM tickwork_queueentry WHERE run_id IN {id_set(run_ids)}")


def entries_of(run_ids: Collection[int]) -> Query[QueueEntry]:
    """Each with its project."""
    entries, projects = shape_of(QueueEntry), shape_of(Project)

    def read(row: Sequence[Any]) -> QueueEntry:
        entry = entries.read(row[: entries.width])
        entry.project = projects.read(row[entries.width :])
        return entry

    source = (
        f"tickwork_queueentry e {ordered_join()} tickwork_project p "
        f"WHERE e.run_id IN {id_set(run_ids)} AND p.id = e.project_id"
    )
    return Query((*entries.columns_of("e"), *projects.columns_of("p")), source, read)
