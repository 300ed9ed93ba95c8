from django.db import models

from tickwork.core.models.bundles import BundleVersion
from tickwork.core.models.fields import NameField
from tickwork.core.models.runs import UNCHECKED, Run
from tickwork.core.models.scripts import ScriptVersion
from tickwork.core.models.tasks import Definition, Needed


class Pin(models.Model):
    """The version of a script, a bundle or a task that stood when an outermost run started."""

    run = models.ForeignKey(Run, models.DO_NOTHING, related_name="+", **UNCHECKED)
    kind = models.CharField(max_length=16, choices=Needed)
    name = NameField()
    script_version = models.ForeignKey(
        ScriptVersion, models.DO_NOTHING, null=True, related_name="+", **UNCHECKED
    )
    bundle_version = models.ForeignKey(
        BundleVersion, models.DO_NOTHING, null=True, related_name="+", db_constraint=False
    )
    definition = models.ForeignKey(
        Definition, models.DO_NOTHING, null=True, related_name="+", **UNCHECKED
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "kind", "name"], name="pin_once")]
