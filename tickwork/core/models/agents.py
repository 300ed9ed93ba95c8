"""Who may be an agent. Of a join token and of a credential, only the digest is stored."""

from datetime import datetime

from django.db import models

from tickwork.core.models.fields import ClippedField, NameField
from tickwork.core.models.nodes import Node


class JoinToken(models.Model):
    digest = models.CharField(max_length=64, unique=True)
    groups = models.JSONField()
    # If set, the one name that it gives, even if an agent or a stopped trigger has that name.
    node_name = NameField(default="")
    uses = models.PositiveIntegerField(null=True)  # Null is any number.
    used = models.PositiveIntegerField(default=0)
    ephemeral = models.BooleanField(default=False)
    created_by = ClippedField(max_length=150)
    created_at = models.DateTimeField()
    expires_at = models.DateTimeField(db_index=True)

    @property
    def is_used_up(self) -> bool:
        return self.uses is not None and self.used >= self.uses

    def serves(self, now: datetime) -> bool:
        return now < self.expires_at and not self.is_used_up


class Agent(models.Model):
    """A node's credential. A revoked one is kept, so that its holder can be told why."""

    node = models.OneToOneField(Node, models.DO_NOTHING, db_constraint=False, related_name="agent")
    digest = models.CharField(max_length=64, unique=True)
    join_token = models.ForeignKey(JoinToken, models.SET_NULL, null=True, related_name="agents")
    ephemeral = models.BooleanField(default=False)  # It is removed soon after it has gone.
    joined_at = models.DateTimeField()


class CachedFile(models.Model):
    """A script or a bundle's manifest that an agent was given, and so may ask about."""

    agent = models.ForeignKey(
        Agent, models.CASCADE, db_constraint=False, db_index=False, related_name="+"
    )
    checksum = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "checksum"], name="cached_once")]
