"""Jobs that run elsewhere, and the times at which their pings could be taken."""

from django.db import models

from tickwork.core.models.fields import JsonField
from tickwork.core.models.tasks import Task


class Watch(models.Model):
    """Of a task that is or was watched, until that is deleted. The task's row lock guards it."""

    task = models.OneToOneField(Task, models.DO_NOTHING, db_constraint=False, related_name="watch")
    # The key of its ping URL. See `ping_keys`.
    key_digest = models.CharField(max_length=64, unique=True)
    ciphertext = models.CharField(max_length=128)
    # When a monitor next has to look: the end of a grace, or a timeout.
    check_at = models.DateTimeField(null=True, db_index=True)
    # Due times that a later one's ping has passed by: the start and the end of each range of them.
    passed_by = JsonField()
    pinged_at = models.DateTimeField(null=True)
    began_at = models.DateTimeField(null=True)  # Its latest run.
    ended_at = models.DateTimeField(null=True)  # The latest end that had no `rid`.
    # A ping that came although Tickwork runs the job itself.
    stray_at = models.DateTimeField(null=True)
    # Up to here its project was being moved, and took no pings.
    frozen_until = models.DateTimeField(null=True)
    early_log = models.TextField(default="")  # What `/log` sent before its run began.


class Uptime(models.Model):
    """A time in which one web node served without a break, or in which it refused pings."""

    server = models.CharField(max_length=32)  # Random for each start. Empty for refusals.
    since = models.DateTimeField()
    until = models.DateTimeField(db_index=True)
