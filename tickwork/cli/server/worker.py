"""`tickwork worker`."""

from tickwork.cli.server.roles import Name, role_site


def worker(name: Name = None) -> None:
    """Deliver alerts, as a Celery worker. It needs Redis."""
    with role_site():
        from django.core.management import call_command

        call_command("worker", name=name)
