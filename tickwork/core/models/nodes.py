from datetime import datetime, timedelta

from django.db import models

from tickwork.core.models.fields import ClippedField, NameField
from tickwork.spec.resources import Resources


class NodeGroup(models.Model):
    name = NameField(unique=True)


class NodeState(models.TextChoices):
    ALIVE = "alive"
    STOPPED = "stopped"
    CRASHED = "crashed"


class NodeQuerySet(models.QuerySet["Node"]):
    def unprotected(self) -> "NodeQuerySet":
        """The live ones of which `Node.is_unprotected` holds."""
        return self.filter(state=NodeState.ALIVE, isolates_tasks=False, confinement="")


class Node(models.Model):
    """A trigger, and the runner that owns its processes."""

    name = NameField(unique=True)
    state = models.CharField(max_length=16, choices=NodeState)
    groups = models.ManyToManyField(NodeGroup, related_name="nodes")
    # What its `--group` flags say. They count unless an operator has moved it to other groups.
    own_groups = models.JSONField(default=list)
    moved = models.BooleanField(default=False)
    slots = models.PositiveIntegerField()
    cpus = models.FloatField(default=0)
    memory = models.PositiveBigIntegerField(default=0)
    # What holds a run to its memory: `cgroup`, or a `watch` on its process tree.
    enforcement = models.CharField(max_length=8, default="watch")
    allowed_users = models.JSONField(default=list)
    # Whether tasks run as a user that cannot touch the scheduler.
    isolates_tasks = models.BooleanField()
    # What else keeps them from it: `namespaces` or `landlock`.
    confinement = models.CharField(max_length=16, default="", db_default="")
    host = ClippedField(max_length=255)
    pid = models.PositiveIntegerField()

    # The session's id, which is the runner's. A trigger that finds its runner alive continues it.
    incarnation = models.CharField(max_length=64)
    # The node's folder during one boot. Only there can a successor know that no task is left.
    site = models.CharField(max_length=128)
    started_at = models.DateTimeField()
    crashes = models.PositiveIntegerField(default=0)

    drained = models.BooleanField(default=False)  # By an operator; this outlasts a restart.
    drained_by = ClippedField(max_length=150)
    drained_at = models.DateTimeField(null=True)
    leaving = models.BooleanField(default=False)  # By a signal.
    mismatch = ClippedField()  # Why its release may claim nothing, in its own words.

    beats = models.PositiveBigIntegerField(default=0)
    beat_at = models.DateTimeField()
    load_average = models.FloatField(null=True)  # The machine's, over the minute before the beat.
    # Bytes, of the disk that holds its journal.
    disk_free = models.PositiveBigIntegerField(null=True)
    disk_size = models.PositiveBigIntegerField(null=True)
    lease = models.FloatField()
    max_silence = models.FloatField()
    # The `run_id` of the only Redis server whose beats may extend the lease; empty for none.
    redis_id = models.CharField(max_length=64, default="")

    objects = NodeQuerySet.as_manager()

    @property
    def status(self) -> str:
        """`alive`, `draining`, `stopped` or `crashed`."""
        draining = self.state == NodeState.ALIVE and (self.drained or self.leaving)
        return "draining" if draining else self.state

    @property
    def is_unprotected(self) -> bool:
        """Whether a task here could take over the installation. See `projects.trust`."""
        return not (self.isolates_tasks or self.confinement)

    @property
    def offer(self) -> Resources:
        return Resources.of(self.cpus, self.memory)

    @property
    def group_names(self) -> list[str]:
        return sorted(group.name for group in self.groups.all())

    def is_silent(self, now: datetime) -> bool:
        """Whether its heartbeat is overdue, though no monitor has declared it crashed."""
        return self.state == NodeState.ALIVE and now - self.beat_at > timedelta(seconds=self.lease)

    def used_slots(self, open_attempts: int) -> int:
        """While its reports fail, some of those have ended."""
        return min(open_attempts, self.slots)


class Role(models.TextChoices):
    MONITOR = "monitor"
    WEB = "web"
    WORKER = "worker"


class Service(models.Model):
    """A monitor, a web node or a worker. No guarantee depends on its heartbeat."""

    role = models.CharField(max_length=16, choices=Role)
    name = ClippedField(max_length=200)
    beat_at = models.DateTimeField()
    alive_until = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["role", "name"], name="service_name_once")]


class Hold(models.Model):
    """While this row exists, nothing starts anywhere."""

    placed_by = ClippedField(max_length=150)
    placed_at = models.DateTimeField()
    reason = ClippedField()
