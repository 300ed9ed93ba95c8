"""Django's own commands for users, with an entry in the audit log and an end to old links."""

from typing import Any

from django.contrib.auth.models import User
from django.core.management import BaseCommand
from django.db.models.signals import post_save

from tickwork.core.accounts import revocation
from tickwork.core.audit import audit


class SavesUser(BaseCommand):
    """The entry follows the save: a transaction around the command would span its prompts."""

    def execute(self, *arguments: Any, **options: Any) -> str | None:
        post_save.connect(_record, User)
        try:
            return super().execute(*arguments, **options)
        finally:
            post_save.disconnect(_record, User)


def _record(instance: User, created: bool, **_: object) -> None:
    revocation.end_password_links(instance)
    if created:
        audit.record("user.create", instance.username, after={"is_superuser": True})
    else:
        audit.record("password.change", instance.username)
