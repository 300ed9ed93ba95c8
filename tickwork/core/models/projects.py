import secrets

from django.db import models

from tickwork.common.errors import BeingMoved, NotFound
from tickwork.common.names import is_name
from tickwork.core.models.fields import JsonField, NameField


class Presence(models.TextChoices):
    """Where a project is in a move. Unless it is here, nobody may change it."""

    HERE = "here"
    LEAVING = "leaving"
    ARRIVING = "arriving"
    HIDDEN = "hidden"  # A copy that is being loaded or removed, and that nobody finds.


# While its copy here is one of these, another installation sends the project's alerts.
ELSEWHERE = (Presence.ARRIVING, Presence.HIDDEN)


class ProjectQuerySet(models.QuerySet["Project"]):
    def visible(self) -> "ProjectQuerySet":
        return self.exclude(presence=Presence.HIDDEN)

    def settled(self) -> "ProjectQuerySet":
        return self.filter(presence=Presence.HERE)


def new_identity() -> str:
    return secrets.token_hex(16)


class Project(models.Model):
    name = NameField(unique=True)
    # It goes along in a move, and so tells a project that comes back from another of its name.
    identity = models.CharField(max_length=32, default=new_identity)
    presence = models.CharField(max_length=8, choices=Presence, default=Presence.HERE)

    # Grants. Null stands for any: an installation with one user needs no limits.
    groups = models.JSONField(null=True)
    users = models.JSONField(null=True)  # The OS users that its tasks may name.
    os_user = NameField(max_length=64, default="")  # Who executes a run that names no user.

    # Its share of the slots while they are short.
    weight = models.PositiveIntegerField(default=1)
    # Quotas. Null is none.
    max_running = models.PositiveIntegerField(null=True)
    max_cpus = models.FloatField(null=True)
    max_memory = models.PositiveBigIntegerField(null=True)
    max_queued = models.PositiveIntegerField(null=True)
    max_tasks = models.PositiveIntegerField(null=True)
    max_stored = models.PositiveBigIntegerField(null=True)
    max_priority = models.PositiveSmallIntegerField(null=True)
    max_rate = models.PositiveIntegerField(null=True)  # API requests a second.

    retention = JsonField()  # Where it differs from the defaults of `retention.terms`.

    variables = JsonField(db_default="")  # By name. See `definitions.variables`.
    has_editors_variable = models.BooleanField(default=False, db_default=False)  # See `trust`.

    objects = ProjectQuerySet.as_manager()

    @classmethod
    def named(cls, name: str) -> "Project":
        project = cls.objects.filter(name=name).first() if is_name(name) else None
        if project and not project.is_hidden:
            return project
        raise cls.not_found(name)

    @staticmethod
    def not_found(name: str) -> NotFound:
        return NotFound(f"There is no project named {name!r}.")

    @property
    def is_hidden(self) -> bool:
        return self.presence == Presence.HIDDEN

    @property
    def variable_values(self) -> dict[str, str]:
        return {name: each["value"] for name, each in self.variables.items() if "value" in each}

    def require_settled(self) -> None:
        if self.presence != Presence.HERE:
            raise BeingMoved(
                f"The project {self.name} is being moved between installations, and takes no "
                "changes until that is done."
            )

    def lock(self) -> None:
        """Hold its row until the transaction ends, so that changes to what it owns take turns."""
        Project.objects.select_for_update().get(pk=self.pk)


class QueueTurn(models.Model):
    """Whoever counts a project's queued runs against its quota locks this row, after all others."""

    # With no constraint, as checking one would wait for whoever holds the project's own row.
    project = models.OneToOneField(Project, models.CASCADE, db_constraint=False, related_name="+")
    # The last count, if the queue was long, and the runs queued since. See `queue_length`.
    counted = models.PositiveBigIntegerField(default=0)
    counted_at = models.DateTimeField(null=True)
    added = models.PositiveBigIntegerField(default=0)


class Storage(models.Model):
    """The bytes that a project stores. It has this row only while it has a quota of them."""

    project = models.OneToOneField(Project, models.CASCADE, db_constraint=False, related_name="+")
    quota = models.PositiveBigIntegerField()
    used = models.BigIntegerField(default=0)
    is_counted = models.BooleanField(default=False)  # Whether `used` has what was there before.
    recounts = models.PositiveIntegerField(default=0)

    @property
    def room(self) -> int:
        return max(0, self.quota - self.used)
