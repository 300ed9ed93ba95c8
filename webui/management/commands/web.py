from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand
from django.db import connection

from settings import environment
from tickwork.cli.server.roles import DEFAULT_BIND
from tickwork.core.cluster import shards
from tickwork.core.db import database
from webui.http import shard_routing
from webui.server.process import DEFAULT_WORKERS, WebServer


class Command(BaseCommand):
    help = "Serve the console and the REST API."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--bind", default=DEFAULT_BIND, metavar="HOST:PORT")
        parser.add_argument("--workers", type=int, metavar="N")
        parser.add_argument("--listener", type=int, metavar="FD", help="A socket bound there.")

    def handle(
        self, *, bind: str, workers: int | None, listener: int | None, **_options: Any
    ) -> None:
        settings.ALLOWED_HOSTS = environment.allowed_hosts(bind)
        database.use_deadlines()
        shard_routing.adopt(shards.current())
        connection.close()  # MySQL would hang up on it while a busy machine loads the views.
        address = bind if listener is None else f"fd://{listener}"
        WebServer(address, workers or DEFAULT_WORKERS).run()
