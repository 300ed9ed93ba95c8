from django.contrib.auth.management.commands import createsuperuser

from webui.management.audited import SavesUser


class Command(SavesUser, createsuperuser.Command):
    pass
