"""Projects with quotas, and long lines."""

from django.db import transaction

from tests.tickwork.core.support import START, define, request_run
from tickwork.core import queue
from tickwork.core.models import Project, Run
from tickwork.core.projects import locks, quotas
from tickwork.core.sql import bulk, limits

GIB = 1024**3


def team(name="default", **fields):
    with transaction.atomic():
        project, _ = Project.objects.update_or_create(fields, name=name)
        quotas.changed(project)
    return project


def set_capacity(name, capacity, project="default"):
    locks.save(Project.named(project), name, {"capacity": capacity})


def one_run(name, **fields):
    """A run of a task of its own, which nothing limits but these fields."""
    return request_run(define(name, **{"concurrency": None, **fields}))


def backlog(name, count, **fields):
    task = define(name, **{"concurrency": None, **fields})
    runs = [Run.of(task, due_at=START) for _ in range(count)]
    with transaction.atomic():
        bulk.insert(runs)
        queue.enqueue(runs, limits.lock([task.limit_id]), START)
    return runs
