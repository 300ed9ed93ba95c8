"""The events that start tasks."""

import json
from collections.abc import Collection, Sequence
from typing import NamedTuple

from django.db.models import Exists, OuterRef

from tickwork.core.db.database import batches
from tickwork.core.db.indexes import hint
from tickwork.core.db.row_mapping import shape_of
from tickwork.core.models import Definition, Listener, Project, Run, Task
from tickwork.core.sql.statements import (
    fetch,
    id_set,
    is_mysql,
    ordered_join,
    placeholders,
    send,
)

# Read along with a run `r` that may end, it spares the search for listeners that there are not.
HAS_LISTENERS = "EXISTS (SELECT 1 FROM tickwork_listener li WHERE li.source_id = r.task_id)"


class Started(NamedTuple):
    details: dict[str, str]
    body: tuple[int, str, int] | None  # Its size, its checksum and its blob.
    content: bytes | None  # That of a small one, which is at hand.


def has_listeners(task_field: str = "task") -> Exists:
    """The same, for the ORM."""
    return Exists(Listener.objects.filter(source=OuterRef(task_field)))


def lock(task_ids: Collection[int]) -> None:
    if is_mysql() and task_ids:
        rows = f"tickwork_eventlock WHERE task_id IN {id_set(task_ids)}"
        send(f"SELECT task_id FROM {rows} ORDER BY task_id FOR UPDATE")


def projects_and_limits(task_ids: Collection[int]) -> list[tuple[Project, int]]:
    shape = shape_of(Project)
    sql = (
        f"SELECT t.limit_id, {', '.join(shape.columns_of('p'))} FROM tickwork_task t "
        f"{ordered_join()} tickwork_project p "
        f"WHERE t.id IN {id_set(task_ids)} AND p.id = t.project_id"
    )
    return [(shape.read(row[1:]), row[0]) for row in fetch(sql)]


def task_by_name(project: str, name: str) -> Task | None:
    """If it exists: with its project and its definition."""
    shapes = shape_of(Project), shape_of(Task), shape_of(Definition)
    columns = [*shapes[0].columns_of("p"), *shapes[1].columns_of("t"), *shapes[2].columns_of("d")]
    sql = (
        f"SELECT {', '.join(columns)} FROM tickwork_project p {ordered_join()} tickwork_task t "
        f"{ordered_join()} tickwork_definition d WHERE p.name = %s AND t.project_id = p.id "
        "AND t.name = %s AND t.deleted_at IS NULL AND d.id = t.definition_id"
    )
    for row in fetch(sql, project, name):
        first, second = shapes[0].width, shapes[0].width + shapes[1].width
        task = shapes[1].read(row[first:second])
        task.project, task.definition = shapes[0].read(row[:first]), shapes[2].read(row[second:])
        return task
    return None


def runs_by_key(keys: Sequence[tuple[int, str]]) -> dict[tuple[int, str], Run]:
    """The records of earlier events, by the task and the digest of the key."""
    shape = shape_of(Run)
    found: dict[tuple[int, str], Run] = {}
    for batch in batches(keys):
        tasks, digests = {task for task, _ in batch}, [key for _, key in batch]
        sql = (
            f"SELECT e.task_id, e.key_digest, {', '.join(shape.columns_of('r'))} "
            f"FROM tickwork_startevent e {ordered_join()} tickwork_run r WHERE e.task_id IN "
            f"{id_set(tasks)} AND e.key_digest IN {placeholders(digests)} AND r.id = e.run_id"
        )
        found |= {(row[0], row[1]): shape.read(row[2:]) for row in fetch(sql, *digests)}
    return found


def count_queued(limit_id: int, most: int) -> int:
    """Up to `most`, and without a backfill's runs."""
    line = (
        f"SELECT 1 FROM tickwork_queueentry q {hint('limit_order')} {ordered_join()} "
        f"tickwork_run r WHERE q.limit_id = {limit_id:d} AND r.id = q.run_id "
        f"AND NOT r.is_backfill LIMIT {most:d}"
    )
    return int(fetch(f"SELECT COUNT(*) FROM ({line}) line")[0][0])


def last_of_run(run_id: int, *, small: int) -> Started | None:
    sql = (
        "SELECT e.details, b.size, b.checksum, b.id, p.data FROM tickwork_startevent e "
        "LEFT JOIN tickwork_blob b ON b.id = e.body_id LEFT JOIN tickwork_blobpart p "
        f"ON b.size <= {small:d} AND p.blob_id = b.id AND p.number = 0 WHERE e.id = "
        f"(SELECT MAX(id) FROM tickwork_startevent WHERE run_id = {run_id:d})"
    )
    for details, size, checksum, blob_id, data in fetch(sql):
        body = (size, checksum, blob_id) if blob_id else None
        content = bytes(data or b"") if size == len(data or b"") else None
        return Started(json.loads(details or "{}"), body, content)
    return None
