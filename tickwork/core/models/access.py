"""Members and credentials. Of a secret that grants access, only the digest is stored."""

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
    # Single sign-on gave the role, and so may change or withdraw it.
    is_from_groups = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "project"], name="member_once")]


class Token(models.Model):
    name = NameField()
    digest = models.CharField(max_length=64, unique=True)
    # A superuser's token has neither.
    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="tokens")
    role = models.CharField(max_length=16, choices=ProjectRole, default="")
    tasks = models.JSONField(null=True)  # The names of those that it is limited to. Null is all.
    created_by = ClippedField(max_length=150)
    created_at = models.DateTimeField()
    expires_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)
    # A node has had it as the TICKWORK_TOKEN of its `--env-file`.
    is_in_env_file = models.BooleanField(default=False, db_default=False)


class AdminLink(models.Model):
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()


class Identity(models.Model):
    """The person at the OIDC provider whom a user stands for."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="identity")
    digest = models.CharField(max_length=64, unique=True)  # Of the issuer and the subject.
    is_superuser_from_groups = models.BooleanField(default=False)


class Authenticator(models.Model):
    """A user's TOTP device."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    ciphertext = models.CharField(max_length=128)
    used_step = models.BigIntegerField()  # No code of this period or an earlier one counts again.


class RecoveryCode(models.Model):
    authenticator = models.ForeignKey(Authenticator, models.CASCADE, related_name="recovery_codes")
    digest = models.CharField(max_length=64)


class Guesses(models.Model):
    """How many wrong passwords or codes one source has sent lately."""

    digest = models.CharField(max_length=64, unique=True)
    count = models.IntegerField(default=0)
    expires_at = models.DateTimeField(db_index=True)
