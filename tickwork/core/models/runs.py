"""Runs, their attempts and their place in the queue.

These tables are written for every run, so their foreign keys have no constraint: checking one
locks the row it points to, out of the order that keeps transactions from deadlocking.
"""

from datetime import datetime
from typing import Any

from django.db import models
from django.db.models.functions import Greatest

from tickwork.common.errors import NotFound
from tickwork.core.db.row_mapping import shape_of
from tickwork.core.models.fields import ClippedField, JsonField, NameField
from tickwork.core.models.limits import Limit, ResourceColumns
from tickwork.core.models.nodes import Node
from tickwork.core.models.projects import Project
from tickwork.core.models.scripts import ScriptVersion
from tickwork.core.models.tasks import Definition, Task
from tickwork.spec.kinds import RunKind
from tickwork.spec.resources import Resources

UNCHECKED: dict[str, Any] = {"db_constraint": False, "db_index": False}


class RunState(models.TextChoices):
    WAITING = "waiting"
    QUEUED = "queued"
    RUNNING = "running"
    PAUSED = "paused"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    STOPPED = "stopped"
    CRASHED = "crashed"
    SKIPPED = "skipped"
    MISSED = "missed"


UNFINISHED = (RunState.WAITING, RunState.QUEUED, RunState.RUNNING, RunState.PAUSED)
BAD_STATES = (RunState.FAILED, RunState.CRASHED, RunState.MISSED)


def counts_as(state: str, count: int) -> int:
    """How many runs a record is in the figures. One for a flurry of events is still one."""
    return count if state in (RunState.SKIPPED, RunState.MISSED) else 1


class Cause(models.TextChoices):
    EXIT_CODE = "exit_code"
    SIGNAL = "signal"
    TIMEOUT = "timeout"
    MEMORY = "memory"
    START_ERROR = "start_error"
    OUTPUT = "output"
    NODE_LOST = "node_lost"
    REQUESTED = "requested"
    SHUTDOWN = "shutdown"
    TASK_DELETED = "task_deleted"
    OVERLAP = "overlap"
    MAX_QUEUED = "max_queued"
    QUOTA = "quota"
    MISFIRE = "misfire"
    CALENDAR = "calendar"
    UPSTREAM = "upstream"
    CHILDREN = "children"
    CONDITION = "condition"
    APPROVED = "approved"
    REJECTED = "rejected"
    PING = "ping"
    NO_PING = "no_ping"
    OUTAGE = "outage"
    MAX_FAILURES = "max_failures"
    PAUSED = "paused"
    PARAMS = "params"


class Wanted(models.TextChoices):
    RUNNING = "running"
    PAUSED = "paused"
    STOPPED = "stopped"


class Upstream(models.TextChoices):
    """How the runs that a run comes after have gone so far. Members go from best to worst."""

    NOT_TAKEN = "not_taken"  # Each was left out by an `if`: its own, or one further up.
    SUCCEEDED = "succeeded"
    SKIPPED = "skipped"  # One was left out by its `when`, with no failure before it.
    FAILED = "failed"


class Counted(models.IntegerChoices):
    """Whether the statistics hold an ending. Only `statistics.rolling` changes it."""

    NO = 0
    YES = 1
    BUT_FOR_LATE_RESULT = 2  # A crashed attempt whose node may yet report.


AWAITS_TURN = models.Q(waiting_for__gt=0, upstream="")  # See `Run.awaits_turn`.


class RunQuerySet(models.QuerySet["Run"]):
    def unfinished(self) -> "RunQuerySet":
        return self.filter(state__in=UNFINISHED)

    def without_node_runs(self) -> "RunQuerySet":
        """Leave out a broadcast's children, so that it counts once."""
        return self.filter(shard=None)

    def node_runs(self) -> "RunQuerySet":
        return self.filter(shard__isnull=False)

    def for_display(self) -> "RunQuerySet":
        # Joined, the task's table could lead the query, and MySQL would sort all of history.
        return self.prefetch_related("task", "project")


class Run(models.Model):
    project = models.ForeignKey(Project, models.DO_NOTHING, **UNCHECKED)
    # A one-off run has no task and no limit, and nor has a step unless it names a task.
    task = models.ForeignKey(Task, models.DO_NOTHING, null=True, related_name="runs", **UNCHECKED)
    definition = models.ForeignKey(Definition, models.DO_NOTHING, **UNCHECKED)
    limit = models.ForeignKey(Limit, models.DO_NOTHING, null=True, **UNCHECKED)

    state = models.CharField(max_length=16, choices=RunState)
    cause = models.CharField(max_length=16, choices=Cause, default="")
    # Why it ended, or was told to pause or stop. `reasons.explain` adds why it waits.
    reason = ClippedField()
    wanted = models.CharField(max_length=16, choices=Wanted, default=Wanted.RUNNING)

    # Only the planner sets this, so a due time cannot be recorded twice.
    planned_at = models.DateTimeField(null=True)
    due_at = models.DateTimeField()
    # The zone that `due_at` is told in, where that is not its definition's or its parent's.
    timezone = models.CharField(max_length=64, default="", db_default="")
    is_backfill = models.BooleanField(default=False, db_default=False)
    count = models.PositiveBigIntegerField(default=1)  # The due times or events that it stands for.
    event = models.CharField(max_length=8, default="", db_default="")  # The kind that started it.
    # The node that saw its file, or booted. It executes there, and so do the steps that have it.
    event_node = NameField(default="", db_default="")
    requested_by = ClippedField(max_length=150)
    requested_at = models.DateTimeField(null=True)
    priority = models.PositiveSmallIntegerField(null=True)  # Null: as its definition says.
    max_priority = models.PositiveSmallIntegerField(null=True)  # Its project's, when it was made.
    not_before = models.DateTimeField(null=True)
    params = JsonField()

    parent = models.ForeignKey(
        "self", models.DO_NOTHING, null=True, related_name="children", **UNCHECKED
    )
    step = NameField(default="")  # In a broadcast, the node's name. In a fan-out, the index.
    item = models.TextField(null=True)  # noqa: DJ001 - An item may be empty.
    # Its outputs that a later step's `for_each` goes through, and which may therefore be long.
    lists = models.JSONField(null=True)
    # A broadcast's child: its index, from 0, and the total.
    shard = models.PositiveIntegerField(null=True)
    shards = models.PositiveIntegerField(null=True)
    # A rerun from the failed steps, and each step that it keeps: the run that it carries on.
    carries_on = models.ForeignKey(
        "self", models.DO_NOTHING, null=True, related_name="+", **UNCHECKED
    )
    # The run that it repeats, which may have expired since.
    rerun_of = models.ForeignKey(
        "self", models.DO_NOTHING, null=True, related_name="+", **UNCHECKED
    )
    outputs = JsonField()
    fault = ClippedField()  # Why a step will fail to start, if its turn comes.

    when = models.CharField(max_length=8, default="success")
    condition = JsonField(db_default="")  # A step's `if`.
    is_approval = models.BooleanField(default=False, db_default=False)
    waiting_for = models.PositiveIntegerField(default=0)  # Its upstream runs that have not ended.
    upstream = models.CharField(max_length=16, choices=Upstream, default="")  # Empty with no edge.
    expired_upstreams = models.JSONField(null=True)  # See `upstreams`.
    # Read under the row's lock, this spares the ending of a lone run the search for edges.
    has_dependants = models.BooleanField(default=False)

    # When a step that cleans up after a stop or a timeout is itself stopped. See `parent_checks`.
    cleanup_deadline = models.DateTimeField(null=True)

    attempt_count = models.PositiveIntegerField(default=0)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    counted = models.PositiveSmallIntegerField(choices=Counted, default=Counted.NO)

    # No column: a query that loads a run to end it may know better. See `sql.events`.
    may_have_listeners = True

    objects = RunQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["task", "planned_at"], name="due_time_once"),
            models.CheckConstraint(
                condition=models.Q(state__in=UNFINISHED, finished_at=None)
                | (~models.Q(state__in=UNFINISHED) & models.Q(finished_at__isnull=False)),
                name="finished_runs_say_when",
            ),
        ]
        # An index costs each run an insert, and several times that for each change to its columns.
        indexes = [
            models.Index(fields=["project"], name="runs_of_project"),
            models.Index(fields=["task"], name="runs_of_task"),
            models.Index(fields=["parent"], name="runs_of_parent"),
            models.Index(fields=["task", "state"], name="runs_of_task_by_state"),
            models.Index(fields=["project", "state"], name="runs_of_project_by_state"),
            models.Index(fields=["due_at"], name="runs_by_due_time"),
            models.Index(fields=["counted", "finished_at"], name="runs_to_count"),
            models.Index(fields=["project", "finished_at"], name="runs_to_expire"),
            models.Index(fields=["carries_on"], name="runs_by_source"),
            models.Index(fields=["definition"], name="runs_by_definition"),
        ]

    @classmethod
    def of(cls, task: Task, *, state: RunState = RunState.QUEUED, **fields: Any) -> "Run":
        """A new, unsaved run of the task as it is defined now."""
        run = shape_of(cls).new(project_id=task.project_id, limit_id=task.limit_id, state=state)
        run.task, run.definition = task, task.definition
        for name, value in fields.items():
            if not hasattr(cls, name):
                raise TypeError(f"A run has no field {name}")
            setattr(run, name, value)
        return run

    @staticmethod
    def not_found(run_id: int) -> NotFound:
        """The same words for a run that is missing, hidden or another project's."""
        return NotFound(f"There is no run {run_id}.")

    @property
    def is_finished(self) -> bool:
        return self.state not in UNFINISHED

    @property
    def queue_priority(self) -> int:
        asked = self.definition.spec.priority if self.priority is None else self.priority
        allowed = asked if self.max_priority is None else min(asked, self.max_priority)
        # Its old due time would put a whole backfill ahead of everything that is due now.
        return allowed - 1 if self.is_backfill and self.priority is None else allowed

    @property
    def kind(self) -> RunKind:
        """Worked out here alone, and not stored.

        An edit gives a run that has not started a new definition, and a node of an earlier release
        would neither fill a column nor keep it up to date.
        """
        if self.is_node_run:
            return RunKind.NODE_RUN
        if self.is_kept:
            return RunKind.KEPT
        if self.is_approval:
            return RunKind.APPROVAL
        kind = RunKind.of(self.definition.spec)
        if kind is RunKind.WORKFLOW and self.definition.step:
            return RunKind.FAN_OUT
        return RunKind.STEP if kind is RunKind.PLAIN and self.parent_id else kind

    @property
    def state_in_its_turn(self) -> RunState:
        """Once nothing before it holds it back. An approval then waits for a person."""
        return RunState.WAITING if self.is_approval else RunState.QUEUED

    @property
    def is_parent(self) -> bool:
        return self.kind.has_children

    @property
    def is_node_run(self) -> bool:
        """Unlike `kind`, this never loads the definition."""
        return self.shard is not None

    @property
    def is_item(self) -> bool:
        return self.item is not None

    @property
    def awaits_turn(self) -> bool:
        """It waits, but for no run: its parent has not let it go. See `workflows.windows`."""
        return bool(self.waiting_for) and not self.upstream

    @property
    def is_kept(self) -> bool:
        return (
            self.state == RunState.SUCCEEDED and not self.attempt_count and bool(self.carries_on_id)
        )

    @property
    def doer(self) -> "Run":
        """The run that did this one's work: itself, or the original of a child that was kept."""
        return self.carries_on if self.is_kept and self.carries_on else self

    @property
    def lineage(self) -> list["Run"]:
        """Its ancestors from the top, and then itself."""
        lineage = [self]
        while parent := lineage[0].parent:
            lineage.insert(0, parent)
        return lineage

    @property
    def outermost(self) -> "Run":
        """The workflow or broadcast at the top, or itself if it has no parent."""
        return self.lineage[0]

    @property
    def source_of_children(self) -> int | None:
        """The run whose results a rerun of this one can keep."""
        return self.pk if self.attempt_count or self.is_approval else self.carries_on_id


class Edge(models.Model):
    """`run` waits until `upstream` has ended."""

    run = models.ForeignKey(Run, models.DO_NOTHING, related_name="+", **UNCHECKED)
    upstream = models.ForeignKey(Run, models.DO_NOTHING, related_name="+", db_constraint=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "upstream"], name="edge_once")]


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


class IdempotencyKey(models.Model):
    project = models.ForeignKey(Project, models.DO_NOTHING, **UNCHECKED)
    key_digest = models.CharField(max_length=64)
    request_digest = models.CharField(max_length=64)
    run_ids = models.JSONField()
    created_at = models.DateTimeField(db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "key_digest"], name="key_once")]
