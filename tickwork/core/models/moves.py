from django.db import models

from tickwork.core.models.fields import NameField
from tickwork.core.models.projects import Project


class MoveStage(models.TextChoices):
    # In the installation that the project leaves.
    FREEZING = "freezing"
    EXPORTED = "exported"
    HANDED_OVER = "handed_over"
    CANCELLED = "cancelled"
    # In the one that it goes to.
    IMPORTING = "importing"
    IMPORTED = "imported"
    STARTED = "started"
    DISCARDED = "discarded"


class Move(models.Model):
    """This installation's side of a project's move. It stays, so that its codes can be read."""

    name = NameField()  # The project's.
    # Null once nothing is left to do here.
    project = models.OneToOneField(Project, models.SET_NULL, null=True, related_name="+")
    stage = models.CharField(max_length=16, choices=MoveStage)
    changed_at = models.DateTimeField()
    # What the source had given out at the handover.
    last_run = models.PositiveBigIntegerField(default=0)
    last_fence = models.PositiveBigIntegerField(default=0)
    # Both sides know these three. See `transfer.codes`.
    key = models.CharField(max_length=32)
    fingerprint = models.CharField(max_length=64, default="")
    receipt = models.CharField(max_length=64, default="")
