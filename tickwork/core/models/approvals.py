from functools import cached_property

from django.db import models

from tickwork.common.words import shortened
from tickwork.core.models.access import ProjectRole
from tickwork.core.models.fields import ClippedField, JsonField
from tickwork.core.models.projects import Project
from tickwork.core.models.runs import UNCHECKED, Run

LONGEST_ITEM_SHOWN = 100


class Approval(models.Model):
    """What an `approval` step asked once its turn came. Its run's row lock guards it."""

    run = models.OneToOneField(
        Run, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="approval"
    )
    project = models.ForeignKey(Project, models.DO_NOTHING, related_name="+", **UNCHECKED)
    outermost = models.ForeignKey(Run, models.DO_NOTHING, related_name="+", db_constraint=False)
    role = models.CharField(max_length=16, choices=ProjectRole)
    message = models.TextField()
    barred = JsonField()  # Who may not approve: see `requesters`.
    is_pending = models.BooleanField(default=True)  # Until its run ends.
    times_out_at = models.DateTimeField(null=True)
    paused_at = models.DateTimeField(null=True)  # Since when that time stands still.
    decided_by = ClippedField(max_length=150)
    comment = models.TextField(default="")

    class Meta:
        indexes = [models.Index(fields=["is_pending", "times_out_at"], name="approvals_pending")]

    @cached_property
    def for_item(self) -> str:
        """Words that tell it from those of a fan-out's other items. Empty outside a fan-out."""
        items = [shortened(run.item, LONGEST_ITEM_SHOWN) for run in self.run.lineage if run.item]
        return f" for {', '.join(items)}" if items else ""

    @classmethod
    def pending(cls) -> models.QuerySet["Approval"]:
        # Written this way, a database uses the index.
        return cls.objects.filter(is_pending__in=[True])
