from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any, Self

from django.db import models

from tickwork.common import capabilities, release
from tickwork.core.models.fields import ClippedField, NameField
from tickwork.spec.resources import Resources


@lru_cache(256)
def read_capabilities(listed: str | None) -> frozenset[str]:
    """With "", which most runs need. A trigger of 1.0.0 lists none, and claims every task type."""
    return frozenset(["", *(capabilities.PACKAGES if listed is None else listed.split())])


class NodeGroup(models.Model):
    name = NameField(unique=True)


class NodeState(models.TextChoices):
    ALIVE = "alive"
    STOPPED = "stopped"
    CRASHED = "crashed"


class NodeKind(models.TextChoices):
    TRIGGER = "trigger"
    AGENT = "agent"


class NodeQuerySet(models.QuerySet["Node"]):
    def listed(self) -> "NodeQuerySet":
        return self.filter(removed_at=None)

    def unprotected(self) -> "NodeQuerySet":
        """The live ones of which `Node.is_unprotected` holds."""
        return self.filter(state=NodeState.ALIVE, isolates_tasks=False, confinement="")


class Node(models.Model):
    """A trigger or an agent, and the runner that owns its processes."""

    name = NameField(unique=True)
    kind = models.CharField(
        max_length=8, choices=NodeKind, default=NodeKind.TRIGGER.value, db_default="trigger"
    )
    version = ClippedField(max_length=64, db_default="")  # Empty for a trigger of 1.0.0.
    state = models.CharField(max_length=16, choices=NodeState)
    groups = models.ManyToManyField(NodeGroup, related_name="nodes")
    # What its `--group` flags or its join token say. They count unless an operator has moved it.
    own_groups = models.JSONField(default=list)
    moved = models.BooleanField(default=False)
    slots = models.PositiveIntegerField()
    cpus = models.FloatField(default=0)
    memory = models.PositiveBigIntegerField(default=0)
    # What holds a run to its memory: `cgroup`, or a `watch` on its process tree.
    enforcement = models.CharField(max_length=8, default="watch")
    allowed_users = models.JSONField(default=list)
    capabilities = models.TextField(null=True)  # noqa: DJ001 - See `read_capabilities`.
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
    boot = models.CharField(max_length=64, default="", db_default="")  # Its machine's boot id.
    is_boot_pending = models.BooleanField(default=False, db_default=False)  # It has no runs yet.

    drained = models.BooleanField(default=False)  # By an operator; this outlasts a restart.
    drained_by = ClippedField(max_length=150)
    drained_at = models.DateTimeField(null=True)
    leaving = models.BooleanField(default=False)  # By a signal.
    mismatch = ClippedField()  # Why its release may claim nothing, in its own words.

    revoked_at = models.DateTimeField(null=True)
    # Its name is free from then on. The row stays, as history points to it.
    removed_at = models.DateTimeField(null=True)
    upgrade_to = models.CharField(max_length=64, default="", db_default="")  # Until it has.
    upgrade_error = ClippedField(db_default="")  # Why it could not, in its own words.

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

    class Meta:
        # Removed agents pile up. A heartbeat writes to neither.
        indexes = [
            models.Index(fields=["state"], name="nodes_by_state"),
            models.Index(fields=["removed_at"], name="nodes_by_removal"),
        ]

    @classmethod
    def absent(cls, name: str, now: datetime, **fields: Any) -> Self:
        """An unsaved one that has yet to say what it offers."""
        blank = dict.fromkeys(("slots", "pid", "lease", "max_silence"), 0)
        blank |= {"isolates_tasks": True}
        return cls(
            name=name, state=NodeState.STOPPED, started_at=now, beat_at=now, **blank, **fields
        )

    @property
    def status(self) -> str:
        """`alive`, `draining`, `stopped` or `crashed`."""
        takes_nothing = self.drained or self.leaving or self.revoked_at
        return "draining" if self.state == NodeState.ALIVE and takes_nothing else self.state

    @property
    def is_agent(self) -> bool:
        return self.kind == NodeKind.AGENT

    @property
    def can_upgrade(self) -> bool:
        return self.is_agent and not self.revoked_at and self.version not in ("", release.version())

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

    def has(self, capability: str) -> bool:
        return capability in read_capabilities(self.capabilities)

    @property
    def container_engine(self) -> str | None:
        return next(filter(self.has, capabilities.ENGINES), None)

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
    """A monitor, a web node or a worker."""

    role = models.CharField(max_length=16, choices=Role)
    name = ClippedField(max_length=200)
    beat_at = models.DateTimeField()
    alive_until = models.DateTimeField()
    # Of a web node. A monitor holds an agent's silence against it only while one serves agents.
    serves_agents_until = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["role", "name"], name="service_name_once")]


class Hold(models.Model):
    """While this row exists, nothing starts anywhere."""

    placed_by = ClippedField(max_length=150)
    placed_at = models.DateTimeField()
    reason = ClippedField()
