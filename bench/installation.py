"""A private installation to measure, with its servers and Tickwork at their default settings."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import django

from tests.support.cluster import Cluster
from tests.support.servers import DatabaseServer, RedisServer

DATABASES = ("mariadb", "mysql", "sqlite")


@contextmanager
def installation(database: str, server: DatabaseServer | None = None) -> Iterator[Cluster]:
    """Models can be imported only inside this. `sqlite` is embedded mode, without Redis.

    It starts a database server of its own, unless it is given a running one.
    """
    with ExitStack() as exits:
        folder = Path(exits.enter_context(tempfile.TemporaryDirectory(prefix="tickwork-bench-")))
        for name in list(os.environ):
            if name.startswith("TICKWORK_") and not name.startswith("TICKWORK_TEST_"):
                del os.environ[name]
        os.environ["TICKWORK_HOME"] = str(folder / "home")
        os.environ["TICKWORK_SECRET_KEY"] = secrets.token_urlsafe(48)
        os.environ["DJANGO_SETTINGS_MODULE"] = "settings.django"
        if database != "sqlite":
            server = server or exits.enter_context(DatabaseServer(database, folder / database))
            os.environ["TICKWORK_DATABASE_URL"] = server.create_database("tickwork")
            os.environ["TICKWORK_REDIS_URL"] = exits.enter_context(
                RedisServer(folder / "redis")
            ).url
        django.setup()

        from tickwork.core.maintenance import schema

        schema.migrate()
        yield exits.enter_context(closing(Cluster(folder, timing={})))
