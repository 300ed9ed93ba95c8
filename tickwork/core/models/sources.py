from django.db import models

from tickwork.core.models.fields import NameField
from tickwork.spec.definition_file import MAX_SOURCE


class Managed(models.Model):
    """Something that `tickwork apply` can define and prune."""

    source = NameField(max_length=MAX_SOURCE, default="")  # Empty unless a file manages it.
    # The source created or adopted it, as opposed to finding it there, and so may prune it.
    is_owned = models.BooleanField(default=False)

    class Meta:
        abstract = True
