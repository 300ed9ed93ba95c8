"""Runs, and the edges between them."""

from typing import Any

from django.db import models

from tickwork.common.errors import NotFound
from tickwork.core.db.row_mapping import shape_of
from tickwork.core.models.fields import ClippedField, JsonField, NameField
from tickwork.core.models.limits import Limit
from tickwork.core.models.projects import Project
from tickwork.core.models.tasks import Definition, Task
from tickwork.spec.kinds import RunKind

# For foreign keys of the tables that every run writes. Checking a constraint locks the row that it
# points to, out of the order that keeps transactions from deadlocking.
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


class IdempotencyKey(models.Model):
    project = models.ForeignKey(Project, models.DO_NOTHING, **UNCHECKED)
    key_digest = models.CharField(max_length=64)
    request_digest = models.CharField(max_length=64)
    run_ids = models.JSONField()
    created_at = models.DateTimeField(db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "key_digest"], name="key_once")]
