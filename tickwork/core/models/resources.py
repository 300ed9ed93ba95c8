"""What a project keeps for its tasks to name."""

from django.db import models

from tickwork.core.models.fields import ClippedField, NameField
from tickwork.core.models.projects import Project
from tickwork.core.models.sources import Managed


class Secret(models.Model):
    project = models.ForeignKey(Project, models.PROTECT)
    name = NameField()
    ciphertext = models.TextField()
    updated_by = ClippedField(max_length=150)
    updated_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="secret_name_once")]


class Calendar(Managed):
    project = models.ForeignKey(Project, models.PROTECT)
    name = NameField()
    json = models.TextField()
    applied_json = models.TextField(default="")  # What its source defined.
    updated_by = ClippedField(max_length=150)
    updated_at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "name"], name="calendar_name_once")
        ]
