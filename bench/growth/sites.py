"""Generated installations, each on a server of its own, between which one process can switch."""

import hashlib
import logging
import os
import secrets
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import django
from django.db import connections
from django.db.utils import ConnectionHandler

from settings import databases
from tests.support.servers import DatabaseServer

ROOT = Path(__file__).parents[2]
GENERATOR = ("features", "generate", "sample")
MAKERS = ("tickwork/core/migrations/0*.py", *(f"bench/growth/{n}.py" for n in GENERATOR))
MEMORY = ("--innodb-buffer-pool-size=4G", "--innodb-sort-buffer-size=64M")
LARGE_LOG = {"mariadb": "--innodb-log-file-size=1G", "mysql": "--innodb-redo-log-capacity=1G"}


def set_up_django(folder: Path) -> None:
    """Models can be imported only after this."""
    for name in list(os.environ):
        if name.startswith("TICKWORK_") and not name.startswith("TICKWORK_TEST_"):
            del os.environ[name]
    folder.mkdir(parents=True, exist_ok=True)
    if not (key := folder / "key").exists():
        key.write_text(secrets.token_urlsafe(48))
    os.environ["TICKWORK_HOME"] = str(folder / "home")
    os.environ["TICKWORK_SECRET_KEY"] = key.read_text()
    os.environ["TICKWORK_DATABASE_URL"] = "mysql://none@127.0.0.1/none"  # Each site has its own.
    os.environ["DJANGO_SETTINGS_MODULE"] = "settings.django"
    django.setup()
    logging.disable(logging.WARNING)  # Each run and each request would have its line.


class Site:
    def __init__(self, server: DatabaseServer) -> None:
        os.environ["TICKWORK_DATABASE_URL"] = f"{server.url}tickwork"
        self._settings = databases.database()
        self._connection = self.connect()

    def connect(self) -> Any:
        return ConnectionHandler({"default": self._settings})["default"]

    def use(self) -> None:
        connections["default"] = self._connection


@contextmanager
def generated(database: str, folder: Path, runs: int) -> Iterator[Site]:
    """What the folder holds is used again, if the same schema and generator made it."""
    folder = folder / f"{database}-{runs}"
    sources = (path.read_bytes() for pattern in MAKERS for path in sorted(ROOT.glob(pattern)))
    stamp = folder / f"made-by-{hashlib.sha256(b''.join(sources)).hexdigest()}"
    if folder.exists() and not stamp.exists():
        shutil.rmtree(folder)
    with DatabaseServer(database, folder, [*MEMORY, LARGE_LOG[database]]) as server:
        site = Site(server)
        site.use()
        if not stamp.exists():
            began = time.monotonic()
            server.create_database("tickwork")
            server.execute("SET GLOBAL innodb_flush_log_at_trx_commit = 2")
            _fill(site, runs)
            server.execute("SET GLOBAL innodb_flush_log_at_trx_commit = 1")
            stamp.touch()
            print(f"Made {runs:,} runs in {time.monotonic() - began:.0f} s", file=sys.stderr)
        yield site


def _fill(site: Site, runs: int) -> None:
    from bench.growth import generate
    from tickwork.core.maintenance import schema

    schema.migrate()
    generate.generate_quickly(generate.Shape(runs), site.connect)
