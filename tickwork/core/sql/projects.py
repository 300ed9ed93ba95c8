"""Projects, and the tokens that reach them."""

from typing import NamedTuple

from tickwork.core.db.database import batches
from tickwork.core.models import Project, Token
from tickwork.core.sql.queue import entries_by
from tickwork.core.sql.rows import one_of
from tickwork.core.sql.statements import fetch

IS_LONE = (
    "(SELECT COUNT(*) = 1 AND COUNT(max_running) + COUNT(max_cpus) + COUNT(max_memory) = 0 "
    "FROM tickwork_project)"
)


class Contender(NamedTuple):
    """A project that has ready runs."""

    project_id: int
    weight: int
    gate_id: int | None
    wants_locks: bool
    is_lone: bool
    quotas: tuple[int | None, float | None, int | None]


def contenders(first_lane_with_locks: str) -> list[Contender]:
    ready = f"SELECT 1 FROM {entries_by('lane_order')} WHERE project_id = p.id AND stage = 'ready'"
    sql = (
        f"SELECT p.id, weight, g.id, {IS_LONE}, max_running, max_cpus, max_memory "
        "FROM tickwork_project p LEFT JOIN tickwork_limit g ON g.project_id = p.id "
        f"WHERE ({ready} LIMIT 1) IS NOT NULL"
    )
    if not (rows := fetch(sql)):
        return []
    # With the ids written out, each is a range of the index. A subquery would walk the other lanes.
    ids = [row[0] for row in rows]
    one = ready.replace("p.id", "%s") + " AND lane >= %s LIMIT 1"
    wants_locks = [
        answer
        for batch in batches(ids)
        for answer in fetch(
            f"SELECT {', '.join([f'({one})'] * len(batch))}",
            *(value for pk in batch for value in (pk, first_lane_with_locks)),
        )[0]
    ]
    return [
        Contender(pk, weight, gate, bool(wants), bool(is_lone), (runs, cpus, memory))
        for (pk, weight, gate, is_lone, runs, cpus, memory), wants in zip(
            rows, wants_locks, strict=True
        )
    ]


def token_by_digest(digest: str) -> Token | None:
    return one_of(Token, "digest = %s", digest)


def count_projects() -> int:
    return int(fetch("SELECT COUNT(*) FROM tickwork_project")[0][0])


def project_by_name(name: str) -> Project | None:
    return one_of(Project, "name = %s", name)


def project_of_run(run_id: int) -> Project | None:
    return one_of(Project, f"id = (SELECT project_id FROM tickwork_run r WHERE r.id = {run_id:d})")
