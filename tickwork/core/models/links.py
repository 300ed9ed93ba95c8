"""One-time links that one user hands to another. Only the digest of each is stored."""

from django.conf import settings
from django.db import models

from tickwork.core.models.access import ProjectRole
from tickwork.core.models.projects import Project


class Invitation(models.Model):
    digest = models.CharField(max_length=64, unique=True)
    project = models.ForeignKey(Project, models.CASCADE, related_name="invitations")
    role = models.CharField(max_length=16, choices=ProjectRole)
    username = models.CharField(max_length=150)  # Of the account, if the invitee needs one.
    inviter = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    expires_at = models.DateTimeField()
    # The ids of the users who have lost a role in the project since it was made.
    barred_users = models.JSONField(null=True)


class ResetLink(models.Model):
    digest = models.CharField(max_length=64, unique=True)
    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    # The user themselves, for a link that was made on the server.
    issuer = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    expires_at = models.DateTimeField()
