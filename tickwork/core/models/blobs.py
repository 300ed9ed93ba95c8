"""Stored content. See `tickwork.core.store`."""

from django.db import models

from tickwork.core.models.projects import Project


class Blob(models.Model):
    """A file's content, stored once however many of a project's rows share it.

    Projects share none, or a checksum would let one learn of another's file, or take it.
    """

    project = models.ForeignKey(Project, models.PROTECT, db_constraint=False, db_index=False)
    # SHA-256. Null until the last part is stored, so that nothing can use half a file.
    checksum = models.CharField(max_length=64, null=True)  # noqa: DJ001
    size = models.PositiveBigIntegerField(default=0)
    created_at = models.DateTimeField()  # Renewed whenever it may be about to come into use.
    # Its object, below the bucket's prefix. Empty if the content is in its parts.
    bucket_key = models.CharField(max_length=160, default="", db_default="")
    # As an artifact it is for editors alone. It is noted here, so that a later step's copy is too.
    holds_secret = models.BooleanField(default=False, db_default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "checksum"], name="blob_once")]
        indexes = [models.Index(fields=["created_at"], name="blobs_by_age")]


class BlobPart(models.Model):
    """All parts of a blob but the last have one size."""

    blob = models.ForeignKey(Blob, models.CASCADE, db_index=False, related_name="parts")
    number = models.PositiveIntegerField()
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["blob", "number"], name="blob_part_once")]


class BlobUpload(models.Model):
    """A blob whose pieces are still arriving. See `store.uploads`."""

    blob = models.OneToOneField(Blob, models.CASCADE, db_constraint=False, related_name="+")
    sender = models.CharField(max_length=32, unique=True)
    checksum = models.CharField(max_length=64)  # As its sender claims.
    received = models.PositiveBigIntegerField(default=0)
    bucket_upload = models.TextField(default="")  # The bucket's id for it.


class LooseObject(models.Model):
    """An object of the bucket that no blob has, yet or any more. So none is ever forgotten."""

    bucket_key = models.CharField(max_length=160)
    delete_at = models.DateTimeField(db_index=True)
