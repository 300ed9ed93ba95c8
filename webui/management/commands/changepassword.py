import getpass
from typing import Any

from django.contrib.auth.management.commands import changepassword
from django.contrib.auth.models import User
from django.core.management import CommandError

from webui.management.audited import SavesUser


class Command(SavesUser, changepassword.Command):
    def handle(self, *arguments: Any, **options: Any) -> str | None:
        name = options["username"] or getpass.getuser()
        # A password here would outlive their removal at the provider.
        if User.objects.filter(username=name, identity__isnull=False).exists():
            raise CommandError(f"{name} comes from single sign-on, and has no password here.")
        return super().handle(*arguments, **options)
