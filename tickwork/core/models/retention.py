"""What expiry remembers between its rounds."""

from django.db import models

from tickwork.core.models.fields import JsonField
from tickwork.core.models.projects import Project
from tickwork.core.models.runs import UNCHECKED, Run


class Sweep(models.Model):
    """How far a project's expiry has got. Whoever deletes a batch of its history locks this row."""

    project = models.OneToOneField(Project, models.CASCADE, db_constraint=False, related_name="+")
    progress = JsonField()  # See `retention.progress`.


class SparedLog(models.Model):
    """A run whose logs were kept past their time, and so have to be looked at again."""

    run = models.OneToOneField(
        Run, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="+"
    )
    project = models.ForeignKey(Project, models.DO_NOTHING, related_name="+", **UNCHECKED)
    finished_at = models.DateTimeField()

    class Meta:
        indexes = [models.Index(fields=["project", "finished_at"], name="spared_logs_by_age")]
