from datetime import datetime

from django.db import models

from tickwork.core.models.fields import ClippedField, NameField
from tickwork.core.models.limits import Limit
from tickwork.core.models.projects import Project
from tickwork.core.models.sources import Managed
from tickwork.schedules import Schedule
from tickwork.spec.stored import load_spec, read_stored
from tickwork.spec.task import TaskSpec


class Definition(models.Model):
    """One version of a task, one of its steps, or a one-off run's work.

    It never changes, so a run can point to it.
    """

    project = models.ForeignKey(Project, models.PROTECT, db_index=False)
    task_name = NameField()  # Empty for a one-off run and its steps.
    number = models.PositiveIntegerField(null=True)  # Only a task's versions have one.
    workflow = models.ForeignKey("self", models.PROTECT, null=True, related_name="steps")
    step = NameField(default="")
    json = models.TextField()
    author = ClippedField(max_length=150)
    by_superuser = models.BooleanField(default=False, db_default=False)  # See `projects.trust`.
    created_at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "task_name", "number"], name="definition_number_once"
            )
        ]
        indexes = [models.Index(fields=["project"], name="definitions_of_project")]

    @property
    def spec(self) -> TaskSpec:
        return load_spec(self.json, is_one_off=not self.task_name)

    @property
    def unknown_fields(self) -> tuple[str, ...]:
        """What a later release has set in it, and `spec` leaves out."""
        return read_stored(self.json, is_one_off=not self.task_name).unknown_fields


class TaskQuerySet(models.QuerySet["Task"]):
    def existing(self) -> "TaskQuerySet":
        return self.filter(deleted_at=None)

    def paused(self, is_paused: bool = True) -> "TaskQuerySet":
        # Written this way, a database uses the index; `paused=True` becomes a bare `WHERE paused`.
        return self.filter(paused__in=[is_paused])

    def unplannable(self) -> "TaskQuerySet":
        return self.filter(schedule_error__gt="")


class Task(Managed):
    project = models.ForeignKey(Project, models.PROTECT)
    name = NameField()
    definition = models.ForeignKey(Definition, models.PROTECT, related_name="+")
    limit = models.OneToOneField(Limit, models.PROTECT)
    created_at = models.DateTimeField()
    # The row outlives the task: it keeps the history, and the limit for a task of the same name.
    deleted_at = models.DateTimeField(null=True)

    paused = models.BooleanField(default=False)
    paused_by = ClippedField(max_length=150)
    paused_at = models.DateTimeField(null=True)
    pause_reason = ClippedField()
    paused_until = models.DateTimeField(null=True)

    # When the planner is next needed: at the next due time or, while paused, at the pause's end.
    next_at = models.DateTimeField(null=True, db_index=True)
    frozen_next_at = models.DateTimeField(null=True)  # Where a move keeps it from the planner.
    # A watched job has this instead, and so is hidden from the planner: its first due time that
    # has no record yet.
    awaited_at = models.DateTimeField(null=True)
    # No due time up to here is planned again, even if the database's clock is set back.
    planned_until = models.DateTimeField(null=True)
    runs_planned = models.PositiveBigIntegerField(default=0)
    schedule_error = ClippedField()

    applied_version = models.PositiveIntegerField(null=True)  # The one that its source defined.
    # What has changed since, in words; `definitions.drift` keeps it current.
    drift = ClippedField()

    objects = TaskQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="task_name_once")]
        indexes = [
            models.Index(
                fields=["project", "deleted_at", "paused", "paused_at"], name="tasks_by_pause"
            ),
            models.Index(fields=["project", "schedule_error"], name="tasks_by_error"),
            models.Index(fields=["project", "next_at"], name="tasks_by_next_time"),
        ]

    @property
    def spec(self) -> TaskSpec:
        return self.definition.spec

    @property
    def schedule(self) -> Schedule | None:
        return self.spec.schedule(self.created_at)

    @property
    def runs_left(self) -> int | None:
        most = self.spec.max_runs
        return None if most is None else max(0, most - self.runs_planned)

    @property
    def next_due_at(self) -> datetime | None:
        return None if self.paused else self.next_at or self.awaited_at

    def clear_source(self) -> None:
        self.source, self.is_owned, self.applied_version, self.drift = "", False, None, ""

    def pause(
        self, *, by: str, now: datetime, reason: str = "", until: datetime | None = None
    ) -> None:
        self.paused, self.paused_by, self.paused_at = True, by, now
        self.pause_reason, self.paused_until = reason, until

    def resume(self) -> None:
        self.clear_pause()
        self.next_at = None

    def clear_pause(self) -> None:
        self.paused, self.paused_by, self.pause_reason = False, "", ""
        self.paused_at = self.paused_until = None


class Listing(models.Model):
    """What a task is found by in a list: kept apart, so that the planner's rows stay small."""

    task = models.OneToOneField(Task, models.DO_NOTHING, primary_key=True, db_constraint=False)
    group = NameField(db_index=True)
    words = models.TextField()  # Case-folded.
    expects_success = models.BooleanField(db_default=False)
    # As of the endings that the statistics hold. See `failures.suspects`.
    is_failing = models.BooleanField(db_default=False, db_index=True)

    class Meta:
        indexes = [models.Index(fields=["expects_success", "task"], name="listings_expecting")]


class Tag(models.Model):
    """A tag of a task's present definition."""

    task = models.ForeignKey(Task, models.DO_NOTHING, db_constraint=False, related_name="tags")
    name = NameField(max_length=64, db_index=True)


class Needed(models.TextChoices):
    TASK = "task"
    SCRIPT = "script"
    BUNDLE = "bundle"
    SECRET = "secret"
    CALENDAR = "calendar"


class Need(models.Model):
    """Something of its project that a task's present definition names."""

    task = models.ForeignKey(Task, models.DO_NOTHING, db_constraint=False, related_name="needs")
    kind = models.CharField(max_length=16, choices=Needed)
    name = NameField()

    class Meta:
        indexes = [models.Index(fields=["kind", "name"], name="needs_by_name")]
