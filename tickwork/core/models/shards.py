from django.db import models

from tickwork.core.models.fields import NameField


class Shard(models.Model):
    """One row, which `shards` alone changes. Without it, this is shard 0 in its first block."""

    # The id before the first of the block that new runs are numbered in. It names the shard too.
    block = models.PositiveBigIntegerField(default=0)


class Forward(models.Model):
    """Where a project that has left this installation went."""

    project = NameField(unique=True)
    identity = models.CharField(max_length=32)
    url = models.CharField(max_length=300)  # Its own address, or a proxy's that it shares.
    shard = models.PositiveSmallIntegerField()


class ForwardedRuns(models.Model):
    """Which runs in one range of ids left with a project."""

    forward = models.ForeignKey(Forward, models.CASCADE)
    stretch = models.PositiveBigIntegerField()  # The range: id // `forwarding.IDS_PER_ROW`.
    bits = models.BinaryField()  # One for each id, compressed.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["stretch", "forward"], name="stretch_once")]
