"""The events that start tasks. What happens to the installation itself is in `events`."""

from django.db import models

from tickwork.core.models.blobs import Blob
from tickwork.core.models.fields import ClippedField, JsonField, NameField
from tickwork.core.models.runs import UNCHECKED, Run
from tickwork.core.models.tasks import Task


class Listener(models.Model):
    """Something in the `on` of a task's present definition."""

    task = models.ForeignKey(Task, models.DO_NOTHING, db_constraint=False, related_name="+")
    kind = models.CharField(max_length=8, db_index=True)
    # Only for the kind `task`. The source may be another project's, and may have moved away.
    source = models.ForeignKey(
        Task, models.DO_NOTHING, null=True, db_constraint=False, related_name="+"
    )
    source_name = NameField(max_length=257, default="", db_index=True)  # PROJECT/TASK
    when = models.CharField(max_length=8, default="")
    target = NameField(max_length=160, default="")  # For the other kinds: `targets.of_events`.


class EventLock(models.Model):
    """A task's events take turns at this row. It is locked after all others, and stays for good."""

    task = models.OneToOneField(
        Task, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="+"
    )


class CircleLock(models.Model):
    """Its one row is held while a save looks for a circle, which may lead through any project."""


class StartEvent(models.Model):
    """An accepted event. Its one record is `run`, which a debounce shares among several."""

    task = models.ForeignKey(Task, models.DO_NOTHING, db_constraint=False, related_name="+")
    run = models.ForeignKey(Run, models.DO_NOTHING, db_constraint=False, related_name="+")
    kind = models.CharField(max_length=8)
    summary = ClippedField()
    details = JsonField()
    body = models.ForeignKey(Blob, models.PROTECT, null=True, related_name="+", db_constraint=False)
    key_digest = models.CharField(max_length=64, null=True)  # noqa: DJ001
    flurry = models.CharField(max_length=64, default="")  # Equal for events that may share a run.
    is_copy = models.BooleanField(default=False)  # For a rerun.
    at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["task", "key_digest"], name="event_once")]


class EventInput(models.Model):
    """A run whose end started `run`. What it published is copied, as it may expire first."""

    run = models.ForeignKey(Run, models.DO_NOTHING, db_constraint=False, related_name="+")
    source = models.ForeignKey(Run, models.DO_NOTHING, db_constraint=False, related_name="+")
    source_name = NameField(max_length=257)  # PROJECT/TASK
    outputs = JsonField()
    has_artifacts = models.BooleanField()


class AwaitedSuccess(models.Model):
    """The latest success for a due time of one of several tasks that `task` waits for."""

    task = models.ForeignKey(Task, models.DO_NOTHING, related_name="+", **UNCHECKED)
    entry = models.CharField(max_length=64)  # A digest of the tasks that are awaited together.
    due_date = models.CharField(max_length=10)
    source_name = NameField(max_length=257)
    due_at = models.DateTimeField()
    source = models.ForeignKey(Run, models.DO_NOTHING, db_constraint=False, related_name="+")
    is_used = models.BooleanField(default=False)  # It has been part of an event.

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["task", "entry", "due_date", "source_name", "due_at"], name="awaited_once"
            )
        ]


class Refusal(models.Model):
    """Deliveries to a webhook that started nothing. A task keeps only its latest few."""

    task = models.ForeignKey(Task, models.DO_NOTHING, db_constraint=False, related_name="+")
    is_proven = models.BooleanField()  # The sender knew the secret.
    status = models.PositiveSmallIntegerField()
    summary = ClippedField()
    reason = ClippedField()
    count = models.PositiveIntegerField(default=1)
    at = models.DateTimeField()  # Of the last of them.
