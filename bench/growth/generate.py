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

from django.db import connection, connections, transaction
from django.db.models import DateTimeField, Max, Model

from bench import sql
from bench.growth import sample
from bench.growth.sample import DAY
from tickwork.core.alerts import records
from tickwork.core.db.clock import database_now
from tickwork.core.maintenance import projects
from tickwork.core.maintenance.retention.progress import Meter, Place, Progress
from tickwork.core.maintenance.retention.terms import Retention
from tickwork.core.models import (
    Alert,
    Attempt,
    AuditEntry,
    Definition,
    Delivery,
    Edge,
    Event,
    LogChunk,
    Project,
    Rollup,
    Run,
    Signal,
    Sweep,
)
from tickwork.core.reports.statistics import periods, rolling

GROWING = (Run, Attempt, LogChunk, Edge, Definition, Signal, AuditEntry, Event, Alert, Delivery)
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
    """Fill an empty installation, up to the last midnight. It may be called in a transaction."""
    for copy in _prepare(shape):
        copy()


def generate_quickly(shape: Shape, open_connection: Any) -> None:
    """The same for MySQL and MariaDB: tables side by side, and their indexes afterwards."""

    def in_thread(copy: "_Copy") -> None:
        connections["default"] = open_connection()
        table = copy.model._meta.db_table
        with _indexes_afterwards(table) if copy.model in (Run, Attempt) else nullcontext():
            copy()
        with connection.cursor() as cursor:
            cursor.execute(f"ANALYZE TABLE {table}")
        connection.close()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(in_thread, _prepare(shape)))


@transaction.atomic
def _prepare(shape: Shape) -> list["_Copy"]:
    now = database_now()
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
    beginning = midnight - (shape.days + 1) * DAY
    sample.set_up(beginning, shape.tasks_a_project)
    old = sample.Diary([sample.OLD_NODE])
    old.add_old_work(shape.old_runs, beginning)
    old.save()
    _count(now)
    Rollup.objects.all().delete()  # The copies would meet them.

    before = _last_ids()
    day = sample.Diary(sample.BUSY_NODES)
    day.add_day(shape.runs_a_day, midnight - DAY)
    day.save()
    _count(now)
    _keep_everything(midnight)
    ids = {model: range(before[model] + 1, last + 1) for model, last in _last_ids().items()}

    # Alerts expire whatever the terms, so all of them are pressed into the time that they last.
    alert_step = timedelta(seconds=int(records.KEPT_FOR.total_seconds() * 0.8 / shape.days))
    steps = dict.fromkeys(GROWING, DAY) | dict.fromkeys((Alert, Delivery), min(DAY, alert_step))
    copies: list[_Copy] = [_Days(model, shape.days, ids, steps[model]) for model in GROWING]
    return [*copies, _Statistics(Rollup, max(shape.days, shape.days_of_statistics))]


def _last_ids() -> dict[type[Model], int]:
    return {model: model.objects.aggregate(last=Max("pk"))["last"] or 0 for model in GROWING}


def _count(now: datetime) -> None:
    while rolling.roll_up(now):
        pass


def _keep_everything(until: datetime) -> None:
    """Set terms that nothing reaches, and leave expiry where it would have got under them."""
    ages = dict.fromkeys(("run_age", "log_age", "audit_age"), DECADE.total_seconds())
    for name in Project.objects.values_list("name", flat=True):
        project = projects.save(name, {"retention": {**ages, "run_count": 10**9}})[0]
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
        in_sample = f"id >= {self.ids[self.model].start}"
        with self._from_sample(in_sample) as insert, connection.cursor() as cursor:
            cursor.execute(f"DELETE FROM {self.model._meta.db_table} WHERE {in_sample}")
            for day in range(self.days):
                insert(dict(self._changes(day)))

    def _changes(self, day: int) -> Iterator[tuple[str, str]]:
        seconds_back = int(self.step.total_seconds()) * (self.days - 1 - day)
        for field in self.model._meta.concrete_fields:
            column = f"`{field.column}`"
            if ids := self.ids.get(self.model if field.primary_key else field.related_model):
                shift = f"CASE WHEN {column} >= {ids.start} THEN {day * len(ids)} ELSE 0 END"
                yield field.column, f"{column} + {shift}"
            elif isinstance(field, DateTimeField):
                yield field.column, sql.earlier(column, seconds_back)
            elif field.name == "token":
                yield field.column, sql.joined(f"'{day:08x}'", "substr(token, 9)")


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
