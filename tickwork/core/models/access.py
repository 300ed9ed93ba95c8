"""Secrets that let someone in. Only their SHA-256 digests are stored."""

from django.db import models

from tickwork.core.models.fields import NameField


class Token(models.Model):
    name = NameField()
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField()


class AdminLink(models.Model):
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()
