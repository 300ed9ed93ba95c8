from django.db import models


class SentForm(models.Model):
    """A form that a browser has sent. See `sent_forms`."""

    form = models.CharField(max_length=64, db_index=True)  # A digest of all but its content.
    digest = models.CharField(max_length=64, unique=True)
    at = models.DateTimeField(db_index=True)
    # Null while it is carried out, and empty if no answer is kept.
    answer = models.TextField(null=True)  # noqa: DJ001
