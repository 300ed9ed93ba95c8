"""What nodes have found for `on: file`. Nodes are named, so that it can move with its project."""

from django.db import models

from tickwork.core.models.fields import ClippedField, NameField
from tickwork.core.models.runs import UNCHECKED
from tickwork.core.models.tasks import Task


class FileWatch(models.Model):
    """One node's watch for one task. Its row's lock guards its files."""

    task = models.ForeignKey(Task, models.DO_NOTHING, related_name="+", **UNCHECKED)
    node = NameField()
    serial = models.PositiveBigIntegerField(default=0)  # That of the report which it takes next.
    problem = ClippedField()
    reported_at = models.DateTimeField()
    file_count = models.PositiveIntegerField(default=0)  # Its rows of `SeenFile`.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["task", "node"], name="watch_once")]


class SeenFile(models.Model):
    """The last file that a node reported under a path. See `protocol.FoundFile`."""

    watch = models.ForeignKey(FileWatch, models.DO_NOTHING, related_name="+", **UNCHECKED)
    path_digest = models.CharField(max_length=32)
    path = models.TextField()
    stamp = models.CharField(max_length=100)
    sample = models.CharField(max_length=8)
    disk = models.CharField(max_length=64)
    run_id = models.BigIntegerField(db_index=True)  # It may have expired.
    gone_at = models.DateTimeField(null=True)
    was_taken_out = models.BooleanField(default=False)  # Of its folder, and not hidden with that.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["path_digest", "watch"], name="file_once")]
        indexes = [models.Index(fields=["watch", "gone_at"], name="files_of_watch")]
