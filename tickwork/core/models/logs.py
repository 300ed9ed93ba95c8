from django.db import models

from tickwork.core.models.attempts import Attempt
from tickwork.core.models.fields import ClippedField
from tickwork.core.models.runs import UNCHECKED


class Stream(models.TextChoices):
    STDOUT = "stdout"
    STDERR = "stderr"
    SYSTEM = "system"  # Tickwork's own notices, such as how much output was left out.


class LogChunk(models.Model):
    """A piece of an attempt's output: several lines, or part of a long one."""

    attempt = models.ForeignKey(Attempt, models.DO_NOTHING, related_name="chunks", **UNCHECKED)
    seq = models.PositiveIntegerField()  # From 1, without gaps.
    at = models.DateTimeField()
    stream = models.CharField(max_length=8, choices=Stream)
    thread = ClippedField(max_length=100)
    text = models.TextField()
    # The newlines in this chunk and all before it. Null if it was stored ahead of those, as a
    # last notice may be.
    lines_so_far = models.PositiveBigIntegerField(null=True)
    # If the project had no room for it: the number of the chunk that says so, and in that chunk,
    # the bytes that are missing. See `log_quota`.
    gap_from = models.PositiveIntegerField(null=True)
    left_out = models.PositiveBigIntegerField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["attempt", "seq"], name="log_chunk_once")]


class JournalCursor(models.Model):
    """How far a node's journal has been shipped. It is committed with the chunks it covers."""

    journal_id = models.CharField(max_length=64, primary_key=True)
    file = models.PositiveBigIntegerField(default=0)
    offset = models.PositiveBigIntegerField(default=0)

    @staticmethod
    def key(node_id: int, journal: str) -> str:
        """It holds the node's id, so that no node can move another's cursor."""
        return f"{node_id}:{journal}"
