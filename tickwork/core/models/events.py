from django.db import models

from tickwork.core.models.fields import ClippedField, NameField


class EventKind(models.TextChoices):
    NODE_CRASHED = "node_crashed"
    NODE_MOVED = "node_moved"
    NO_NODE = "no_node"
    UNPLANNED = "unplanned"
    RUNS_FREED = "runs_freed"
    UNANNOUNCED = "unannounced"
    BAD_SCHEDULE = "bad_schedule"
    HELD = "held"
    RELEASED = "released"


class Event(models.Model):
    """Something that happened to the installation, and that an operator should know of."""

    kind = models.CharField(max_length=32, choices=EventKind)
    subject = NameField(max_length=300)  # What it happened to, such as `node:web-1`.
    message = ClippedField(max_length=1000)
    created_at = models.DateTimeField()
    # Set while a condition lasts, so that any number of monitors record it once.
    ongoing = models.BooleanField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["ongoing", "kind", "subject"], name="condition_once")
        ]
        indexes = [
            models.Index(fields=["subject"], name="events_of_subject"),
            models.Index(fields=["created_at"], name="events_by_age"),
        ]
