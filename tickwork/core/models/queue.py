"""The queue."""

from django.db import models

from tickwork.core.models.fields import NameField
from tickwork.core.models.limits import Limit, ResourceColumns
from tickwork.core.models.projects import Project
from tickwork.core.models.runs import UNCHECKED, Run
from tickwork.spec.resources import Resources


class Stage(models.TextChoices):
    DELAYED = "delayed"  # Until `not_before`.
    PARKED = "parked"  # Until its limit has room.
    READY = "ready"


class QueueEntry(ResourceColumns):
    """A queued run's place in line: narrow, and apart from history, so that claims stay quick."""

    run = models.OneToOneField(
        Run, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="entry"
    )
    project = models.ForeignKey(Project, models.DO_NOTHING, related_name="+", **UNCHECKED)
    stage = models.CharField(max_length=8, choices=Stage)
    lane = NameField(max_length=25)  # See `lanes`.
    target = NameField(max_length=140)  # See `targets`.
    user = NameField(max_length=64)  # Empty for the node's default user.
    capability = models.CharField(max_length=32, default="", db_default="")  # Empty for any node.
    limit = models.ForeignKey(Limit, models.DO_NOTHING, null=True, **UNCHECKED)
    rank = models.SmallIntegerField()  # The priority negated, so that every column ascends.
    due_at = models.DateTimeField()
    not_before = models.DateTimeField(null=True, db_index=True)  # Set only while delayed.

    class Meta:
        indexes = [
            models.Index(fields=["stage", "target", "user", "rank", "due_at"], name="claim_order"),
            models.Index(fields=["limit", "stage", "rank", "due_at"], name="limit_order"),
            # Without the run at their end, SQLite would sort all that are due at one instant.
            models.Index(
                fields=["project", "stage", "rank", "due_at", "run"], name="project_order"
            ),
            models.Index(
                fields=["project", "stage", "lane", "rank", "due_at", "run"], name="lane_order"
            ),
        ]

    @property
    def wish(self) -> tuple[str, str, Resources, str]:
        """What it asks of a node, as `Capacity` takes it."""
        return self.target, self.user, self.demand.amount, self.capability
