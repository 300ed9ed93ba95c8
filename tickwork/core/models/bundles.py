from django.db import models

from tickwork.core.models.blobs import Blob
from tickwork.core.models.fields import ClippedField, NameField
from tickwork.core.models.projects import Project
from tickwork.core.models.sources import Managed


class Tree(models.Model):
    """A set of files, stored once however many of a project's versions have it.

    `tickwork.bundles.manifest` describes its blobs.
    """

    project = models.ForeignKey(Project, models.PROTECT, db_constraint=False, db_index=False)
    digest = models.CharField(max_length=64)
    manifest = models.ForeignKey(Blob, models.PROTECT, db_constraint=False, related_name="+")
    files = models.PositiveIntegerField()
    size = models.PositiveBigIntegerField()  # Unpacked.
    renewed_at = models.DateTimeField()  # If no version has it, it is kept for a day from this.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "digest"], name="tree_once")]


class TreePack(models.Model):
    """Keeps a blob that a tree's manifest names."""

    tree = models.ForeignKey(Tree, models.CASCADE, db_index=False, related_name="packs")
    blob = models.ForeignKey(Blob, models.PROTECT, db_constraint=False, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tree", "blob"], name="tree_pack_once")]


class ExistingBundles(models.Manager["Bundle"]):
    def get_queryset(self) -> models.QuerySet["Bundle"]:
        return super().get_queryset().filter(deleted_at=None)


class Bundle(Managed):
    project = models.ForeignKey(Project, models.PROTECT, db_constraint=False, db_index=False)
    name = NameField()
    latest = models.PositiveIntegerField(default=0)
    applied_digest = models.CharField(max_length=64, default="")  # Of what its source gave.
    # The row outlives the bundle, so that a new one of this name goes on with its numbers.
    deleted_at = models.DateTimeField(null=True)

    objects = ExistingBundles()
    with_deleted = models.Manager["Bundle"]()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="bundle_name_once")]


class ExistingVersions(models.Manager["BundleVersion"]):
    def get_queryset(self) -> models.QuerySet["BundleVersion"]:
        return super().get_queryset().exclude(tree=None)

    def current(self) -> models.QuerySet["BundleVersion"]:
        """Each bundle's latest version."""
        latest = self.filter(number=models.F("bundle__latest"), bundle__deleted_at=None)
        return latest.select_related("bundle")


class BundleVersion(models.Model):
    bundle = models.ForeignKey(Bundle, models.PROTECT, db_index=False, related_name="versions")
    number = models.PositiveIntegerField()
    # Null once it is deleted. The row stays, with a copy of these three, for past runs to name.
    tree = models.ForeignKey(Tree, models.PROTECT, null=True, related_name="versions")
    digest = models.CharField(max_length=64)
    files = models.PositiveIntegerField()
    size = models.PositiveBigIntegerField()
    author = ClippedField(max_length=150)
    by_superuser = models.BooleanField(default=False)  # See `projects.trust`.
    created_at = models.DateTimeField()

    objects = ExistingVersions()
    with_deleted = models.Manager["BundleVersion"]()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["bundle", "number"], name="bundle_version_once")
        ]

    @property
    def is_deleted(self) -> bool:
        return self.tree_id is None
