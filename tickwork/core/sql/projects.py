"""Projects, and what a claim reads of them."""

from collections.abc import Collection
from typing import NamedTuple

from tickwork.core.db.row_mapping import shape_of
from tickwork.core.models import Limit, Project
from tickwork.core.sql.batch import Query
from tickwork.core.sql.queue import entries_by
from tickwork.core.sql.rows import one_of
from tickwork.core.sql.statements import fetch, id_set


class Contender(NamedTuple):
    """A project that has ready runs."""

    project_id: int
    weight: int
    project_lock: int | None  # The id of a limit.
    last_lane: str
    quotas: tuple[int | None, float | None, int | None]


def contenders() -> Query[Contender]:
    ready = f"FROM {entries_by('lane_order')} WHERE project_id = p.id AND stage = 'ready'"
    last_lane = f"(SELECT lane {ready} ORDER BY project_id DESC, stage DESC, lane DESC LIMIT 1)"
    columns = (
        "p.id",
        "weight",
        "l.id AS lock_id",
        last_lane,
        "max_running",
        "max_cpus",
        "max_memory",
    )
    source = (
        "tickwork_project p LEFT JOIN tickwork_limit l ON l.project_id = p.id "
        f"WHERE (SELECT 1 {ready} LIMIT 1) IS NOT NULL"
    )
    return Query(columns, source, lambda row: Contender._make((*row[:4], row[4:])))


def create_project_locks(project_ids: Collection[int]) -> None:
    rows = [Limit(project_id=project_id) for project_id in sorted(project_ids)]
    Limit.objects.bulk_create(rows, ignore_conflicts=True)


def lock_capacities(project_ids: Collection[int]) -> Query[tuple[tuple[int, str], int]]:
    """Of the named locks that were set, by project and name."""
    source = f"tickwork_lock k WHERE k.project_id IN {id_set(project_ids)}"
    columns = "k.project_id", "k.name", "k.capacity"
    return Query(columns, source, lambda row: ((row[0], row[1]), row[2]))


def load_projects(ids: Collection[int]) -> tuple[dict[int, Project], bool]:
    """These by id, and whether the installation has more than one."""
    shape = shape_of(Project)
    has_others = "EXISTS (SELECT 1 FROM tickwork_project other WHERE other.id <> p.id)"
    rows = fetch(
        f"SELECT {shape.columns}, {has_others} FROM tickwork_project p WHERE id IN {id_set(ids)}"
    )
    return {row.pk: row for row in (shape.read(r[:-1]) for r in rows)}, any(r[-1] for r in rows)


def project_by_name(name: str) -> Project | None:
    return one_of(Project, "name = %s", name)


def project_of_run(run_id: int) -> Project | None:
    return one_of(Project, f"id = (SELECT project_id FROM tickwork_run r WHERE r.id = {run_id:d})")
