"""Many tasks, or many queued runs, made quickly: the database copies a few that are real."""

import secrets
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import timedelta
from typing import Any

from django.db import connection, transaction
from django.db.models import Max, Model

from bench import sql
from tests.support.domain import define, request_run
from tickwork.core.db.clock import database_now
from tickwork.core.maintenance import projects
from tickwork.core.models import Definition, Limit, Listing, Project, QueueEntry, Run, Tag, Task
from tickwork.core.projects import queue_length
from tickwork.core.submitting import requests

DAY = 24 * 3600
BUSY_GROUP = "busy"  # Its node works the backlog off. That of the group `default` has slots free.
SERIAL_TASKS, TEAMS = 20, 10
RUNS_A_SAMPLE = 20  # Of each shape.
ROWS_A_STATEMENT = 10_000


def add_schedules(count: int) -> None:
    """So many daily tasks, whose due times are spread evenly over the day."""
    prefix, now = f"daily-{secrets.token_hex(3)}", database_now()
    task = define(prefix, every=DAY, tags=["daily"], expect_success_every=2 * DAY, now=now)
    last = {model: _last_id(model) for model in (Limit, Definition, Task)}
    limit, definition, pk = (f"{last[model]} + n" for model in last)
    name, seconds = sql.joined(f"'{prefix}-'", "n"), f"ROUND(n * {DAY / count})"
    renamed = f"REPLACE({{}}, '{prefix}', {name})".format
    own = {"id": pk, "name": name, "limit_id": limit, "definition_id": definition}
    times = {column: sql.earlier(column, seconds) for column in ("created_at", "next_at")}
    copies: list[tuple[type[Model], int, dict[str, str]]] = [
        (Limit, task.limit_id, {"id": limit}),
        (
            Definition,
            task.definition_id,
            {"id": definition, "task_name": name, "json": renamed("`json`")},
        ),
        (Task, task.pk, own | times),
        (Listing, task.pk, {"task_id": pk, "words": renamed("words")}),
        (Tag, task.tags.get().pk, {"id": "NULL", "task_id": pk}),
    ]
    with transaction.atomic():
        for model, original, changes in copies:
            _copy(model, range(original, original + 1), count - 1, changes)


def add_backlog(count: int, shapes: Collection[str]) -> None:
    """So many queued runs, in equal shares of these shapes. Nothing may claim meanwhile."""
    # The quota is never reached, but every request and every due time is checked against it.
    projects.save("default", {"quotas": {"queued": 10**9}})
    lines = [SHAPES[shape]() for shape in shapes]
    last = _last_id(Run)
    for tasks, options in lines:
        for task in tasks:
            batch = {"runs": [{"task": task.name, **options}] * (RUNS_A_SAMPLE // len(tasks))}
            requests.submit_batch(task.project, batch, by="bench", now=database_now())
    first = Run.objects.filter(pk__gt=last).earliest("pk").pk
    sample = range(first, _last_id(Run) + 1)
    times = (count - 1) // (RUNS_A_SAMPLE * len(shapes))
    for model, key in ((Run, "id"), (QueueEntry, "run_id")):
        _copy(model, sample, times, {key: f"{key} + n * {len(sample)}"})
    queue_length.forget(Project.named("default"))


Line = tuple[Sequence[Task], Mapping[str, Any]]  # The tasks, and the options of their runs.


def _task(name: str, **fields: Any) -> Task:
    return define(name, **{"command": "sleep 1", "concurrency": None, **fields})


def _parked() -> Line:
    tasks = [_task(f"serial-{n}", group=BUSY_GROUP, concurrency=1) for n in range(1, SERIAL_TASKS)]
    tasks.append(_task("serial-and-scheduled", group=BUSY_GROUP, concurrency=1, every=2))
    for task in tasks:
        request_run(task)  # Those that are copied stand behind it.
    return tasks, {}


def _delayed() -> Line:
    return [_task("delayed")], {"not_before": (database_now() + timedelta(days=30)).isoformat()}


def _over_quota() -> Line:
    projects.save("capped", {"quotas": {"running": 1}})
    return [_task("capped", project="capped")], {}


def _of_teams() -> Line:
    teams = [Project.objects.get_or_create(name=f"team-{n}")[0] for n in range(TEAMS)]
    return [_task("ready", project=team.name, group=BUSY_GROUP) for team in teams], {}


SHAPES: dict[str, Callable[[], Line]] = {
    "ready": lambda: ([_task("ready", group=BUSY_GROUP)], {}),
    "parked": _parked,
    "delayed": _delayed,
    "no-node": lambda: ([_task("no-node", group="nowhere")], {}),
    "no-user": lambda: ([_task("no-user", user="stranger")], {}),
    "lock": lambda: ([_task("locked", locks=["disk"])], {}),
    "quota": _over_quota,
    "projects": _of_teams,
}


def _last_id(model: type[Model]) -> int:
    return int(model.objects.aggregate(last=Max("pk"))["last"] or 0)


def _copy(model: type[Model], ids: range, times: int, changes: Mapping[str, str]) -> None:
    """Insert these rows so many times again. In `changes`, `n` counts the times from 1."""
    table, key = model._meta.db_table, model._meta.pk.column
    columns = [str(field.column) for field in model._meta.concrete_fields]
    step = max(1, min(1000, ROWS_A_STATEMENT // len(ids)))  # MySQL recurs only so deep.
    with connection.cursor() as cursor:
        for first in range(1, times + 1, step):
            cursor.execute(
                f"INSERT INTO {table} ({', '.join(f'`{column}`' for column in columns)}) "
                f"WITH RECURSIVE times (n) AS (SELECT {first} UNION ALL "
                f"SELECT n + 1 FROM times WHERE n < {min(times, first + step - 1)}) "
                f"SELECT {', '.join(changes.get(column, f'`{column}`') for column in columns)} "
                f"FROM times, {table} WHERE {key} BETWEEN {ids[0]} AND {ids[-1]} ORDER BY n, {key}"
            )
