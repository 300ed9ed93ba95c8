"""The record of each `tickwork apply`."""

from django.db import models

from tickwork.core.models.fields import ClippedField, JsonField, NameField
from tickwork.core.models.projects import Project
from tickwork.spec.definition_file import MAX_SOURCE


class Apply(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, db_constraint=False, db_index=False)
    number = models.PositiveIntegerField()  # Counted in its project.
    author = ClippedField(max_length=150)
    created_at = models.DateTimeField()
    commit = models.CharField(max_length=64, default="")
    is_dirty = models.BooleanField(default=False)  # The files had changes that the commit lacks.
    sources = models.JSONField(default=list)
    restores = models.PositiveIntegerField(null=True)  # The number of the one that it brought back.
    summary = ClippedField()
    # When retention first saw that it is no task's latest apply.
    replaced_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "number"], name="apply_number_once")
        ]

    @property
    def short_commit(self) -> str:
        return self.commit[:12]


class AppliedItem(models.Model):
    """A task, script, bundle or calendar that an apply defined, removed or left over."""

    apply = models.ForeignKey(Apply, models.CASCADE, related_name="items")
    project = models.ForeignKey(Project, models.DO_NOTHING, db_constraint=False, db_index=False)
    kind = models.CharField(max_length=16)
    name = NameField()
    action = models.CharField(max_length=16)
    changed_fields = ClippedField()
    source = NameField(max_length=MAX_SOURCE, default="")
    # The one that stood afterwards. Null for a calendar, and for what the files did not define.
    version = models.PositiveIntegerField(null=True)
    # The entry as the apply sent it. Of a task only `paused`, as its version has the rest.
    given = JsonField()

    class Meta:
        indexes = [
            models.Index(fields=["project", "kind", "name", "apply"], name="applies_of_item"),
            models.Index(fields=["project", "action", "apply"], name="applied_by_action"),
        ]
