from django.db import models


class Schema(models.Model):
    """One row, which every release must be able to read. `migrate` writes it."""

    version = models.PositiveIntegerField()
    oldest_served = models.PositiveIntegerField()  # The version of the oldest code that may use it.
