"""Alerts, the channels that they go to, and the outbox.

Alerts and deliveries are written while runs are locked, so their foreign keys have no constraint.
"""

import uuid

from django.db import models

from tickwork.core.models.fields import ClippedField, JsonField, NameField
from tickwork.core.models.projects import Project


class AlertEvent(models.TextChoices):
    FAILED = "failed", "A run failed"
    CRASHED = "crashed", "A run crashed"
    MISSED = "missed", "A run was missed"
    LATE = "late", "A run is late"
    SLOW = "slow", "A run is much slower than usual"
    NO_SUCCESS = "no_success", "No success within the expected time"
    RECOVERED = "recovered", "Recovered"
    NODE_CRASHED = "node_crashed", "A node crashed"
    NO_NODE = "no_node", "A group has no node"
    REDIS_DOWN = "redis_down", "Redis is unreachable"
    DISK_FILLING = "disk_filling", "A journal disk is filling"
    QUOTA_REACHED = "quota_reached", "A quota is reached"
    HOLIDAYS_END = "holidays_end", "A calendar's holidays run out"
    APPROVAL = "approval", "A workflow waits for approval"
    OUTPUT = "output", "A task with MAILTO printed something"


TEST_EVENT = "test"  # No channel asks for it, and no silence holds it back.


class Channel(models.Model):
    project = models.ForeignKey(Project, models.PROTECT)
    name = NameField()
    kind = ClippedField(max_length=64)  # `webhook`, `email`, or the name of an Apprise service.
    ciphertext = models.TextField()  # Its URL and its signing secret.
    events = models.JSONField(null=True)  # Null for all but `output`.
    # With neither, it is told of the whole project.
    tasks = models.JSONField(default=list)
    tags = models.JSONField(default=list)
    remind_every = models.FloatField(null=True)
    # While one message is on its way, the next waits. A dead sender's lease ends at this time.
    busy_until = models.DateTimeField(null=True)
    updated_by = ClippedField(max_length=150)
    updated_at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "name"], name="channel_name_once")
        ]

    def wants(self, event: str) -> bool:
        return event != AlertEvent.OUTPUT if self.events is None else event in self.events


class Alert(models.Model):
    """One problem, from when it is first seen until it ends."""

    project = models.ForeignKey(Project, models.CASCADE, db_constraint=False, db_index=False)
    event = models.CharField(max_length=16)
    subject = NameField(max_length=300)  # What is in trouble, such as `task:12` or `node:web-1`.
    ongoing = models.BooleanField(null=True)  # True or null, so that it is open only once.
    incident_key = models.CharField(max_length=255, default="", db_default="")  # See `incidents`.
    summary = ClippedField(max_length=1000)
    cases = models.JSONField(default=list)  # The runs or tasks concerned: see `alerts.cases`.
    count = models.PositiveBigIntegerField(default=1)  # How many runs in a row.
    opened_at = models.DateTimeField()
    seen_at = models.DateTimeField()
    closed_at = models.DateTimeField(null=True, db_index=True)
    acknowledged_by = ClippedField(max_length=150)
    acknowledged_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["ongoing", "subject", "event", "project"], name="alert_open_once"
            )
        ]
        indexes = [
            models.Index(fields=["project", "ongoing"], name="alerts_by_state"),
            models.Index(fields=["project"], name="alerts_of_project"),
        ]

    @property
    def state(self) -> str:
        """`open`, `acknowledged` or `closed`."""
        if not self.ongoing:
            return "closed"
        return "acknowledged" if self.acknowledged_at else "open"

    @property
    def task_name(self) -> str | None:
        return self.cases[0]["task"] if self.cases else None

    @property
    def run_id(self) -> int | None:
        return self.cases[0]["run"] if self.cases else None


class DeliveryState(models.TextChoices):
    PENDING = "pending"
    DELIVERED = "delivered"
    FAILED = "failed"  # Given up.
    SILENCED = "silenced"  # It becomes pending if its alert outlasts the silence.
    SHARED = "shared"  # Another alert's message tells of this one too.


class Delivery(models.Model):
    """One message to one channel: a row of the outbox."""

    message_id = models.UUIDField(default=uuid.uuid4)
    alert = models.ForeignKey(Alert, models.CASCADE, db_constraint=False, related_name="deliveries")
    channel = models.ForeignKey(
        Channel, models.CASCADE, db_constraint=False, db_index=False, related_name="deliveries"
    )
    event = models.CharField(max_length=16)
    is_reminder = models.BooleanField(default=False)
    message = JsonField()
    # The alert's. A channel gets the messages about one subject in their order.
    subject = NameField(max_length=300)

    state = models.CharField(max_length=16, choices=DeliveryState)
    created_at = models.DateTimeField()
    next_at = models.DateTimeField()
    tries = models.PositiveIntegerField(default=0)
    errors = models.JSONField(default=list)  # The latest, each with `at` and `error`.
    settled = JsonField(db_default="")  # The targets that need no further try: see `Outcome`.
    delivered_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["channel"], name="deliveries_of_channel"),
            models.Index(fields=["state", "next_at"], name="deliveries_due"),
            models.Index(fields=["channel", "state", "subject"], name="deliveries_in_order"),
        ]

    @property
    def has_output(self) -> bool:
        """Whether it carries all that its run printed."""
        return self.event == AlertEvent.OUTPUT or "with_output" in self.message

    @property
    def has_reached_some(self) -> bool:
        return "" in self.settled.values()


class Silence(models.Model):
    """Holds back the project's alerts that fit all that it names."""

    project = models.ForeignKey(Project, models.CASCADE)
    task = NameField(default="")
    tag = NameField(max_length=64, default="")
    event = models.CharField(max_length=16, default="")
    reason = ClippedField()
    created_by = ClippedField(max_length=150)
    created_at = models.DateTimeField()
    until = models.DateTimeField()
