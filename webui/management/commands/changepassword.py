from django.contrib.auth.management.commands import changepassword

from webui.management.audited import SavesUser


class Command(SavesUser, changepassword.Command):
    pass
