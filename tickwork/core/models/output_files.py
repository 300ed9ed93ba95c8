from django.db import models

from tickwork.core.models.fields import NameField
from tickwork.core.models.runs import UNCHECKED, Run


class OutputFile(models.Model):
    """Outputs that later steps get in a file: a long list, or those of all a fan-out's items.

    A list is kept here and not in the store, as the transaction that opens a fan-out reads it.
    """

    run = models.ForeignKey(Run, models.DO_NOTHING, related_name="+", **UNCHECKED)
    attempt_number = models.PositiveIntegerField()
    name = NameField(max_length=64)  # Empty for a fan-out's, whose text is made from its items.
    text = models.TextField(default="")
    size = models.PositiveBigIntegerField()
    checksum = models.CharField(max_length=64)
    too_long = models.JSONField()  # The names of those in it that are no variables.

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["run", "attempt_number", "name"], name="output_file_once"
            )
        ]
