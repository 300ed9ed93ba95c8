from django.db import models

from tickwork.common.artifact_rules import LONGEST_NAME
from tickwork.core.models.blobs import Blob
from tickwork.core.models.fields import NameField
from tickwork.core.models.projects import Project
from tickwork.core.models.runs import UNCHECKED, Run


class Artifact(models.Model):
    """A file that an attempt left. Expired ones give way to one row with no name and no blob."""

    project = models.ForeignKey(Project, models.DO_NOTHING, related_name="+", **UNCHECKED)
    run = models.ForeignKey(Run, models.DO_NOTHING, related_name="+", **UNCHECKED)
    attempt_number = models.PositiveIntegerField()
    name = NameField(max_length=LONGEST_NAME)
    blob = models.ForeignKey(Blob, models.PROTECT, null=True, related_name="+", db_constraint=False)
    created_at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["run", "attempt_number", "name"], name="artifact_once")
        ]
        indexes = [models.Index(fields=["project"], name="artifacts_of_project")]
