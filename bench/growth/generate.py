"""A long history, made quickly: one day is written row by row, and the database copies it.

The copies take their columns from the models, so a new column needs no change here.
"""

import math
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django.db import connection, connections
from django.db.models import Count, DateTimeField, Max, Model

from bench import sql
from bench.growth import features, sample
from bench.growth.sample import DAY
from tickwork.core.alerts import records
from tickwork.core.cluster import uptime
from tickwork.core.db.clock import database_now
from tickwork.core.gateway.agents import join_tokens
from tickwork.core.maintenance import projects
from tickwork.core.maintenance.retention.progress import Meter, Place, Progress
from tickwork.core.maintenance.retention.terms import Retention
from tickwork.core.models import (
    Alert,
    AppliedItem,
    Apply,
    Approval,
    Artifact,
    Attempt,
    AuditEntry,
    AwaitedSuccess,
    Blob,
    BlobPart,
    Bundle,
    BundleVersion,
    Definition,
    Delivery,
    Edge,
    Event,
    EventInput,
    FileWatch,
    JoinToken,
    LogChunk,
    Node,
    OpenFailure,
    OutputFile,
    Pin,
    Project,
    Rollup,
    Run,
    SeenFile,
    Signal,
    StartEvent,
    Sweep,
    Tree,
    TreePack,
    Uptime,
)
from tickwork.core.reports.statistics import periods, rolling

GROWING = (
    *(Run, Attempt, LogChunk, Edge, Definition, Signal, AuditEntry, Event, Alert, Delivery),
    *(Artifact, Blob, BlobPart, Tree, TreePack, BundleVersion, Pin, Apply, AppliedItem),
    *(StartEvent, EventInput, AwaitedSuccess, SeenFile, Approval, OutputFile, OpenFailure),
    *(Node, JoinToken, Uptime),
)
# Random text, in which each day but the last gets its own beginning. The last day's stays true.
UNIQUE_TEXT = ("token", "checksum", "digest", "key_digest", "path_digest", "server")
# These expire whatever the terms, so all days are pressed into the time that they last.
LASTING = {
    Alert: records.KEPT_FOR,
    Delivery: records.KEPT_FOR,
    JoinToken: join_tokens.KEPT_AFTER_EXPIRY - DAY,
    Uptime: uptime.KEPT_FOR,
}
DECADE = 3660 * DAY


@dataclass(frozen=True)
class Shape:
    runs: int
    runs_a_day: int = 5000
    old_runs: int = 120  # Of the dormant task, in each of two projects.
    tasks_a_project: int = 20
    days_of_statistics: int = 400  # At least. They outlive their runs.

    @property
    def days(self) -> int:
        return math.ceil(self.runs / self.runs_a_day)


def generate(shape: Shape) -> None:
    """Fill an empty installation, up to the last midnight."""
    with connection.constraint_checks_disabled():
        for copy in _prepare(shape):
            copy()
    _update_counts()


def generate_quickly(shape: Shape, open_connection: Any) -> None:
    """The same for MySQL and MariaDB: tables side by side, and their indexes afterwards."""

    def in_thread(copy: "_Copy") -> None:
        connections["default"] = open_connection()
        connection.disable_constraint_checking()
        table = copy.model._meta.db_table
        with _indexes_afterwards(table) if copy.model in (Run, Attempt) else nullcontext():
            copy()
        with connection.cursor() as cursor:
            cursor.execute(f"ANALYZE TABLE {table}")
        connection.close()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(in_thread, _prepare(shape)))
    _update_counts()


def _update_counts() -> None:
    for bundle in Bundle.objects.annotate(last=Max("versions__number")):
        Bundle.objects.filter(pk=bundle.pk).update(latest=bundle.last)
    for watch, count in SeenFile.objects.values_list("watch").annotate(Count("pk")):
        FileWatch.objects.filter(pk=watch).update(file_count=count)


def _prepare(shape: Shape) -> list["_Copy"]:
    now = database_now()
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
    beginning = midnight - (shape.days + 1) * DAY
    node = sample.set_up(beginning, shape.tasks_a_project)
    old = sample.Diary([sample.OLD_NODE])
    old.add_old_work(shape.old_runs, beginning)
    old.save()
    _count(now)
    Rollup.objects.all().delete()  # The copies would meet them.

    day = sample.Diary(sample.BUSY_NODES)
    before = _last_ids()
    day.add_day(shape.runs_a_day, shape.tasks_a_project, node, midnight - DAY)
    day.save()
    _count(now)
    _keep_everything(midnight)
    ids = {model: range(before[model] + 1, last + 1) for model, last in _last_ids().items()}

    steps = dict.fromkeys(GROWING, DAY)
    steps |= {model: min(DAY, lasts * 0.8 / shape.days) for model, lasts in LASTING.items()}
    copies: list[_Copy] = [_Days(model, shape.days, ids, steps[model]) for model in GROWING]
    return [*copies, _Statistics(Rollup, max(shape.days, shape.days_of_statistics))]


def _last_ids() -> dict[type[Model], int]:
    return {model: model.objects.aggregate(last=Max("pk"))["last"] or 0 for model in GROWING}


def _count(now: datetime) -> None:
    while rolling.roll_up(now):
        pass


def _keep_everything(until: datetime) -> None:
    """Set terms that nothing reaches, and leave expiry where it would have got under them."""
    ages = {name: DECADE.total_seconds() for name in Retention.model_fields if "_age" in name}
    counts = dict.fromkeys(("run_count", "apply_count"), 10**9)
    for name in Project.objects.values_list("name", flat=True):
        project = projects.save(name, {"retention": ages | counts})[0]
        seen = Meter(reached=Place.end_of(until))
        terms = Retention.of(project).model_dump(mode="json")
        progress = Progress(terms=terms, runs=seen, logs=seen, audit=seen)
        defaults = {"progress": progress.model_dump(mode="json")}
        Sweep.objects.update_or_create(project=project, defaults=defaults)


@dataclass
class _Copy:
    model: type[Model]
    days: int

    def __call__(self) -> None:
        raise NotImplementedError

    @contextmanager
    def _from_sample(self, condition: str) -> Iterator[Any]:
        """Yields what inserts the sample's rows, given expressions for the columns that differ."""
        with connection.cursor() as cursor:
            table = self.model._meta.db_table
            cursor.execute(f"CREATE TEMPORARY TABLE day AS SELECT * FROM {table} WHERE {condition}")
            yield partial(self._insert, cursor)
            cursor.execute(f"DROP {'TEMPORARY' * (connection.vendor == 'mysql')} TABLE day")

    def _insert(self, cursor: Any, changes: Mapping[str, str], condition: str = "1") -> None:
        names = [field.column for field in self.model._meta.concrete_fields]
        cursor.execute(
            f"INSERT INTO {self.model._meta.db_table} ({', '.join(f'`{n}`' for n in names)}) "
            f"SELECT {', '.join(changes.get(name, f'`{name}`') for name in names)} "
            f"FROM day WHERE {condition}"
        )


@dataclass
class _Days(_Copy):
    """The sample becomes the oldest day, and each later one has the ids that follow."""

    ids: Mapping[type[Model], range]
    step: timedelta

    def __call__(self) -> None:
        in_sample = f"{self.model._meta.pk.column} >= {self.ids[self.model].start}"
        with self._from_sample(in_sample) as insert, connection.cursor() as cursor:
            cursor.execute(f"DELETE FROM {self.model._meta.db_table} WHERE {in_sample}")
            for day in range(self.days):
                insert(dict(self._changes(day)))

    def _changes(self, day: int) -> Iterator[tuple[str, str]]:
        seconds_back = int(self.step.total_seconds()) * (self.days - 1 - day)
        for field in self.model._meta.concrete_fields:
            column = f"`{field.column}`"
            numbered = Run if field.name == "run_id" else field.related_model
            if ids := self.ids.get(numbered or (self.model if field.primary_key else None)):
                shift = f"CASE WHEN {column} >= {ids.start} THEN {day * len(ids)} ELSE 0 END"
                yield field.column, f"{column} + {shift}"
            elif isinstance(field, DateTimeField) and self.model is not Blob:  # Its time is a mark.
                yield field.column, sql.earlier(column, seconds_back)
            elif field.name == "due_date":
                yield field.column, f"substr({sql.earlier('due_at', seconds_back)}, 1, 10)"
            elif field.name == "number" and self.model in (Apply, BundleVersion):
                yield field.column, f"number + {day * features.APPLIES_A_DAY}"
            elif field.name == "version" and self.model is AppliedItem:
                yield field.column, f"version + (kind = 'bundle') * {day * features.APPLIES_A_DAY}"
            elif day < self.days - 1 and (field.name in UNIQUE_TEXT or field is Node.name.field):
                yield field.column, sql.joined(f"'{day:08x}'", f"substr({column}, 9)")


class _Statistics(_Copy):
    def __call__(self) -> None:
        with self._from_sample("1") as insert:
            for day in range(1, self.days):
                seconds_back = day * periods.DAY
                age = seconds_back + periods.DAY
                kept = (span for span in periods.SPANS if age < periods.KEPT_FOR[span])
                changes = {"id": "NULL", "start": f"start - {seconds_back}"}
                insert(changes, f"span IN ({', '.join(map(str, kept))})")


@contextmanager
def _indexes_afterwards(table: str) -> Iterator[None]:
    """To sort an index once is much quicker than to add each row to it."""
    with connection.cursor() as cursor:
        cursor.execute(f"SHOW CREATE TABLE {table}")
        lines = (line.strip(" ,") for line in cursor.fetchone()[1].splitlines())
        keys = [line for line in lines if line.startswith(("KEY", "UNIQUE KEY"))]
        drops = (f"DROP KEY `{key.split('`')[1]}`" for key in keys)
        cursor.execute(f"ALTER TABLE {table} {', '.join(drops)}")
        yield
        cursor.execute(f"ALTER TABLE {table} {', '.join(f'ADD {key}' for key in keys)}")
