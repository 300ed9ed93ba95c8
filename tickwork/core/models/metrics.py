"""What `/metrics` needs, and no other table holds."""

from django.db import models

from tickwork.core.models.fields import JsonField
from tickwork.core.models.nodes import Node
from tickwork.core.models.projects import Project


class Total(models.Model):
    """All that was ever counted of a project. It never expires, so no counter goes down."""

    project = models.OneToOneField(
        Project, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="+"
    )
    counts = JsonField()  # See `statistics.tally`.


class NodeReading(models.Model):
    """What only a node's trigger can measure. Apart from the node's row, which claims lock."""

    node = models.OneToOneField(
        Node, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="+"
    )
    unshipped_bytes = models.PositiveBigIntegerField(default=0)
    # Set while some of its journal waits: when shipping was last seen to move.
    stalled_since = models.DateTimeField(null=True)
    lock_waits = models.PositiveBigIntegerField(default=0)
    lock_wait_seconds = models.FloatField(default=0)
