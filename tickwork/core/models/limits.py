from django.db import models


class Limit(models.Model):
    """A cap on open attempts. Whoever counts them, or changes their number, locks this row."""

    capacity = models.PositiveIntegerField(null=True)
