from django.db import models

from tickwork.core.models.fields import ClippedField
from tickwork.core.models.runs import Run


class SignalKind(models.TextChoices):
    PAUSED = "paused"
    RESUMED = "resumed"
    STOPPED = "stopped"
    WITHDRAWN = "withdrawn"
    REPLACED = "replaced"
    TIMED_OUT = "timed_out"


class Signal(models.Model):
    """Something that a run was told to do. A parent's signal stands for its children's too."""

    run = models.ForeignKey(Run, models.DO_NOTHING, related_name="signals", db_constraint=False)
    kind = models.CharField(max_length=16, choices=SignalKind)
    sent_by = ClippedField(max_length=150)  # Empty if Tickwork sent it, for the `reason` given.
    reason = ClippedField()
    sent_at = models.DateTimeField()
