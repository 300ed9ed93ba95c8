from typing import TypeVar

from django.db import models

from tickwork.core.models.blobs import Blob
from tickwork.core.models.fields import ClippedField, NameField
from tickwork.core.models.projects import Project
from tickwork.spec.definition_file import MAX_SOURCE

M = TypeVar("M", bound=models.Model)


class _Existing(models.Manager[M]):
    def get_queryset(self) -> models.QuerySet[M]:
        return super().get_queryset().filter(deleted_at=None)


class Script(models.Model):
    project = models.ForeignKey(Project, models.PROTECT)
    name = NameField()
    latest = models.PositiveIntegerField(default=0)
    source = NameField(max_length=MAX_SOURCE, default="")  # Empty unless a file manages it.
    applied_checksum = models.CharField(max_length=64, default="")  # Of what its source gave.
    # The row outlives the script, so that a new one of this name goes on with its numbers.
    deleted_at = models.DateTimeField(null=True)

    objects = _Existing["Script"]()
    with_deleted = models.Manager["Script"]()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="script_name_once")]


class ExistingVersions(_Existing["ScriptVersion"]):
    def current(self) -> models.QuerySet["ScriptVersion"]:
        """Each script's latest version."""
        return self.filter(number=models.F("script__latest")).select_related("script", "blob")


class ScriptVersion(models.Model):
    script = models.ForeignKey(Script, models.PROTECT, db_index=False, related_name="versions")
    number = models.PositiveIntegerField()
    blob = models.ForeignKey(Blob, models.PROTECT)
    author = ClippedField(max_length=150)
    by_superuser = models.BooleanField(default=False, db_default=False)  # See `projects.trust`.
    created_at = models.DateTimeField()
    # The row outlives the content, so that past attempts keep its number.
    deleted_at = models.DateTimeField(null=True)

    objects = ExistingVersions()
    with_deleted = models.Manager["ScriptVersion"]()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["script", "number"], name="script_version_once")
        ]
