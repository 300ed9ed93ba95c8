"""`tickwork worker`."""

from tickwork.cli.django_site import migrated_site
from tickwork.cli.roles import Name


def worker(name: Name = None) -> None:
    """Deliver alerts, as a Celery worker. It needs Redis."""
    with migrated_site():
        from django.core.management import call_command

        call_command("worker", name=name)
