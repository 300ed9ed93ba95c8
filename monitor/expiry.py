"""The loops that expire history."""

import time
from collections.abc import Generator, Iterator

from django.db import connection

from tickwork.common.names import DEFAULT
from tickwork.core.db.clock import database_now
from tickwork.core.db.database import retrying
from tickwork.core.db.loops import Loop
from tickwork.core.maintenance.retention import (
    applies,
    artifacts,
    bundle_versions,
    leftovers,
    script_versions,
    sweeping,
)
from tickwork.core.maintenance.retention.terms import Retention
from tickwork.core.models import Project

SWEEP_INTERVAL = 30
TIDY_INTERVAL = 3600


def loops() -> list[Loop]:
    return [
        Loop("Expiring history", lambda: throttled(sweep()), SWEEP_INTERVAL),
        Loop("Expiring scripts and events", lambda: throttled(tidy()), TIDY_INTERVAL),
    ]


def sweep() -> Iterator[None]:
    """A batch of each project in turn, so that one's backlog holds up no other."""
    while True:
        busy = yield from _step_each([project.pk for project in _projects()])
        look_at_all_again = time.monotonic() + SWEEP_INTERVAL
        while busy and time.monotonic() < look_at_all_again:
            busy = yield from _step_each(busy)
        if not busy:
            return


def _step_each(project_ids: list[int]) -> Generator[None, None, list[int]]:
    """Returns those that have more to do."""
    busy = []
    for project_id in project_ids:
        if sweeping.step(project_id, database_now()):
            busy.append(project_id)
        yield
    return busy


def tidy() -> Iterator[None]:
    for project in _projects():
        yield from applies.expire(project, database_now())
        script_versions.expire(project, database_now())
        yield
        yield from bundle_versions.expire(project, database_now())
        yield from artifacts.expire(project, database_now())
        if project.name == DEFAULT:
            yield from leftovers.expire(Retention.of(project), database_now())


def throttled(batches: Iterator[None]) -> None:
    """Pause after each batch, as a backlog must leave the database to the triggers."""
    # On SQLite a batch keeps out every other writer.
    pause_factor = 0.25 if connection.vendor == "mysql" else 1.0
    began = time.monotonic()
    for _ in batches:
        time.sleep(pause_factor * (time.monotonic() - began))
        began = time.monotonic()


@retrying
def _projects() -> list[Project]:
    return list(Project.objects.settled().order_by("pk"))
