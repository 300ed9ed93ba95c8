"""Storing a definition, with a row for each step too, so that no claim loads a whole workflow."""

from datetime import datetime
from typing import Any

from tickwork.core.db import bulk
from tickwork.core.models import Definition, NodeGroup, Project
from tickwork.core.specs import stored
from tickwork.core.specs.spec import TaskSpec


def store(
    project: Project, spec: TaskSpec, *, number: int | None, by: str, now: datetime
) -> Definition:
    """`number` is the task's version; None for a one-off run."""
    common = {
        "project": project,
        "task_name": spec.name if number else "",
        "author": by,
        "created_at": now,
    }
    definition = Definition.objects.create(number=number, json=stored.write(spec), **common)
    jobs = spec.step_jobs()
    steps = [
        Definition(workflow=definition, step=name, json=_as_task(name, dict(job)), **common)
        for name, job in jobs.items()
    ]
    bulk.insert(steps)
    groups = sorted({spec.group, *(job.group for job in jobs.values())})
    NodeGroup.objects.bulk_create([NodeGroup(name=name) for name in groups], ignore_conflicts=True)
    return definition


def _as_task(name: str, fields: dict[str, Any]) -> str:
    spec = TaskSpec.model_construct(None, name=name, **fields)
    return stored.write(spec, exclude_defaults=True)
