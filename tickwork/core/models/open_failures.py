from django.db import models

from tickwork.core.models.projects import Project
from tickwork.core.models.runs import UNCHECKED, Run
from tickwork.core.models.tasks import Task


class OpenFailure(models.Model):
    """A failed run of a backfill, or a failed one-off run, whose work has not been done since."""

    run = models.OneToOneField(Run, models.DO_NOTHING, related_name="+", db_constraint=False)
    # These repeat the run's, so that no query has to go through history.
    project = models.ForeignKey(Project, models.DO_NOTHING, related_name="+", **UNCHECKED)
    task = models.ForeignKey(Task, models.DO_NOTHING, null=True, related_name="+", **UNCHECKED)
    due_at = models.DateTimeField()

    class Meta:
        indexes = [
            models.Index(fields=["project", "task"], name="open_failures_of_task"),
            models.Index(fields=["project", "due_at"], name="open_failures_by_due_time"),
        ]
