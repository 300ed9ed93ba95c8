"""The attempts of runs."""

from datetime import datetime

from django.db import models
from django.db.models.functions import Greatest

from tickwork.core.models.fields import ClippedField
from tickwork.core.models.limits import ResourceColumns
from tickwork.core.models.nodes import Node
from tickwork.core.models.runs import UNCHECKED, Cause, Counted, Run, RunState
from tickwork.core.models.scripts import ScriptVersion


class AttemptQuerySet(models.QuerySet["Attempt"]):
    def open(self) -> "AttemptQuerySet":
        return self.filter(finished_at=None)

    def of_parents(self) -> "AttemptQuerySet":
        return self.filter(node=None, rid=None)

    def with_output(self) -> "AttemptQuerySet":
        """All but those of parents."""
        return self.exclude(node=None, rid=None)

    def on_nodes(self) -> "AttemptQuerySet":
        return self.exclude(node=None)

    def open_in(self, project_id: int) -> "AttemptQuerySet":
        # By the project's index, the database would go through all of its history.
        return self.open().alias(owner=models.F("run__project") + 0).filter(owner=project_id)

    def with_log_complete(self) -> "AttemptQuerySet":
        """Adds `log_complete`: whether all of the attempt's output has arrived."""
        itself = self.model._default_manager.filter(pk=models.OuterRef("pk"))
        last = models.F("log_chunks")
        has_last = models.Exists(itself.filter(chunks__seq=last))
        # Output arrives in order, but a last notice comes with the result, and may be ahead of it.
        has_one_before = models.Exists(itself.filter(chunks__seq=Greatest(last, 2) - 1))
        has_none = models.Q(log_chunks=0) | models.Q(log_expired=True)
        complete = has_none | (models.Q(has_last) & has_one_before)
        return self.annotate(log_complete=models.Case(models.When(complete, True), default=False))


class Attempt(ResourceColumns):
    """One execution of a run. Its id is the fencing number, and its run's row lock guards it."""

    run = models.ForeignKey(Run, models.DO_NOTHING, related_name="attempts", **UNCHECKED)
    number = models.PositiveIntegerField()
    token = models.CharField(max_length=32, unique=True)
    # A parent's attempt is on no node. It holds the run's limit while its children execute.
    node = models.ForeignKey(
        Node, models.DO_NOTHING, null=True, related_name="attempts", **UNCHECKED
    )
    # Only a watched job's has this: the id that pairs its pings, which may be empty.
    rid = models.CharField(max_length=36, null=True)  # noqa: DJ001
    script_version = models.ForeignKey(ScriptVersion, models.DO_NOTHING, null=True, **UNCHECKED)
    # As its node reported them with the result. No folder stands for a temporary one.
    user = ClippedField(max_length=150, db_default="")
    folder = ClippedField(db_default="")
    image_digest = ClippedField(max_length=80, db_default="")

    state = models.CharField(max_length=16, choices=RunState, default=RunState.RUNNING)
    cause = models.CharField(max_length=16, choices=Cause, default="")
    reason = ClippedField()
    exit_code = models.IntegerField(null=True)
    # What its node reported after the attempt had been given up as crashed.
    late_result = ClippedField()

    started_at = models.DateTimeField()
    finished_at = models.DateTimeField(null=True)
    # No runner times a parent's attempt, so it keeps the time itself.
    times_out_at = models.DateTimeField(null=True)
    paused_at = models.DateTimeField(null=True)  # Since when that time stands still.
    # A workflow that was stopped or has timed out, and still has steps that clean up.
    is_cleaning_up = models.BooleanField(default=False, db_default=False)
    window = models.JSONField(null=True)  # A parent's, if its children take turns. See `windows`.
    progress = models.FloatField(null=True)
    progress_note = ClippedField(max_length=200)
    cpu_seconds = models.FloatField(null=True)
    peak_memory = models.PositiveBigIntegerField(null=True)
    # How many chunks its whole log has; null until its node has said.
    log_chunks = models.PositiveIntegerField(null=True)
    log_expired = models.BooleanField(default=False)
    counted = models.PositiveSmallIntegerField(choices=Counted, default=Counted.NO)

    objects = AttemptQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "number"], name="attempt_once")]
        indexes = [
            models.Index(fields=["finished_at"], name="attempts_by_end"),
            # So that a claim reads past neither other nodes' attempts nor watched jobs'.
            models.Index(fields=["finished_at", "rid", "node"], name="open_attempts"),
            models.Index(fields=["counted", "late_result"], name="attempts_to_count"),
            models.Index(fields=["script_version"], name="attempts_by_script"),
        ]

    def resume_clock(self, now: datetime) -> None:
        """In memory: give back the time since `paused_at`."""
        if self.times_out_at and self.paused_at:
            self.times_out_at += now - self.paused_at
        self.paused_at = None

    @property
    def is_of_parent(self) -> bool:
        """The same as its run's `is_parent`, with no need to load the run."""
        return self.node_id is None and not self.is_watched

    @property
    def is_watched(self) -> bool:
        return self.rid is not None

    @property
    def is_unheard_of(self) -> bool:
        """Whether it was given up as crashed, and its node has not said how it really ended."""
        return self.state == RunState.CRASHED and self.cpu_seconds is None
