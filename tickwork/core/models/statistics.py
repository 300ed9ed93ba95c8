"""Sums of what has ended. They point to no run, task or node, and so can outlive them."""

from django.db import models

from tickwork.core.models.fields import JsonField, NameField
from tickwork.core.models.projects import Project


class Scope(models.TextChoices):
    PROJECT = "project"
    TASK = "task"
    NODE = "node"
    GROUP = "group"


class Rollup(models.Model):
    """One minute, hour or day of a task, a node, a group or the whole project."""

    project = models.ForeignKey(Project, models.DO_NOTHING, db_constraint=False, db_index=False)
    scope = models.CharField(max_length=8, choices=Scope)
    name = NameField()  # Empty for the whole project.
    span = models.PositiveIntegerField()  # Seconds.
    start = models.BigIntegerField()  # Seconds since 1970, and a multiple of the span.
    counts = JsonField()  # See `statistics.tally`.

    # These repeat some of the counts, so that the database can rank thousands of tasks.
    executions = models.PositiveBigIntegerField(default=0)
    succeeded = models.PositiveBigIntegerField(default=0)
    failed = models.PositiveBigIntegerField(default=0)
    crashed = models.PositiveBigIntegerField(default=0)
    duration_ms = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "scope", "name", "span", "start"], name="rollup_once"
            )
        ]
        indexes = [
            models.Index(fields=["project", "scope", "span", "start"], name="rollups_by_time")
        ]


class RollupTurn(models.Model):
    """One row, which a monitor keeps locked while it counts a batch."""
