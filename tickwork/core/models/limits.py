from django.db import models

from tickwork.core.models.fields import NameField
from tickwork.core.models.projects import Project
from tickwork.spec.resources import ResourceRequest


class Limit(models.Model):
    """A cap on open attempts. Whoever counts them, or changes their number, locks this row."""

    capacity = models.PositiveIntegerField(null=True)
    # Set for a project lock: the one row that stands for all its named locks and quotas.
    project = models.OneToOneField(
        Project, models.CASCADE, null=True, db_constraint=False, related_name="gate"
    )


class Lock(models.Model):
    """A named lock whose capacity was set. One that is only named has no row."""

    project = models.ForeignKey(Project, models.CASCADE)
    name = NameField()
    capacity = models.PositiveIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="lock_name_once")]


class LockUse(models.Model):
    """A lock that a task's present definition names."""

    class By(models.TextChoices):
        JOB = "job"
        WORKFLOW = "workflow"  # Held while its steps execute.
        STEP = "step"

    task = models.ForeignKey("Task", models.DO_NOTHING, db_constraint=False, related_name="+")
    name = NameField()
    by = models.CharField(max_length=8, choices=By, db_index=True)


class ResourceColumns(models.Model):
    """The columns of a `ResourceRequest`."""

    millicpus = models.PositiveIntegerField(default=0)
    memory = models.PositiveBigIntegerField(default=0)
    locks = models.CharField(max_length=2100, default="")

    class Meta:
        abstract = True

    @property
    def demand(self) -> ResourceRequest:
        return ResourceRequest.read(self.millicpus, self.memory, self.locks)
