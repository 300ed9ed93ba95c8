import warnings
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import BaseCommand, CommandParser

from tickwork.common import names
from tickwork.core.cluster import services
from tickwork.core.db import database


class Command(BaseCommand):
    help = "Deliver alerts, as a Celery worker."
    requires_system_checks = []  # They would load the whole console.

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--name")

    def handle(self, *args: Any, name: str | None, **flags: Any) -> None:
        if not settings.TICKWORK_REDIS_URL:
            raise ImproperlyConfigured(
                "A worker needs TICKWORK_REDIS_URL. Without Redis, the monitor delivers alerts."
            )
        name = services.default_name() if name is None else names.require_name(name, "--name")
        database.use_deadlines()
        # Celery warns root of pickled messages, which this worker does not accept.
        warnings.filterwarnings("ignore", module="celery.platforms")
        from monitor.worker import run_worker

        run_worker(name, settings.TICKWORK_REDIS_URL)
