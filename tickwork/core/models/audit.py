from django.db import models

from tickwork.core.models.fields import ClippedField, JsonField, NameField
from tickwork.core.models.projects import Project


class Via(models.TextChoices):
    CONSOLE = "console", "Console"
    API = "api", "API"
    COMMAND_LINE = "command_line", "Command line"
    SYSTEM = "system", "Tickwork"


class AuditEntry(models.Model):
    """One change, signal or login. It is never altered, and outlives what it is about."""

    # Null is the installation. A constraint would have each entry lock its project's row.
    project = models.ForeignKey(
        Project, models.DO_NOTHING, null=True, related_name="+", db_constraint=False, db_index=False
    )
    project_name = NameField(default="")
    at = models.DateTimeField()
    actor = ClippedField(max_length=160)
    via = models.CharField(max_length=16, choices=Via)
    address = ClippedField(max_length=100)
    action = models.CharField(max_length=40)  # Such as `task.pause`.
    subject = ClippedField(max_length=200)  # The name of the task, say.
    before = JsonField()
    after = JsonField()

    class Meta:
        indexes = [
            models.Index(fields=["project"], name="audit_of_project"),
            models.Index(fields=["project", "at"], name="audit_by_project_and_age"),
            models.Index(fields=["at"], name="audit_by_age"),
            models.Index(fields=["actor", "at"], name="audit_by_actor_and_age"),
        ]
