"""Who may come in. Of a secret that lets someone in, only the digest is stored."""

from django.conf import settings
from django.db import models

from tickwork.core.models.fields import ClippedField, NameField
from tickwork.core.models.projects import Project


class ProjectRole(models.TextChoices):
    """Each may do all that those before it may."""

    VIEWER = "viewer"
    OPERATOR = "operator"
    EDITOR = "editor"
    ADMIN = "admin"


class Member(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="members")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=16, choices=ProjectRole)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "project"], name="member_once")]


class Token(models.Model):
    name = NameField()
    digest = models.CharField(max_length=64, unique=True)
    # A superuser's token has neither.
    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="tokens")
    role = models.CharField(max_length=16, choices=ProjectRole, default="")
    created_by = ClippedField(max_length=150)
    created_at = models.DateTimeField()
    expires_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)


class AdminLink(models.Model):
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()
