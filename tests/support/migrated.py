"""Copies of a database that `tickwork migrate` has just made."""

import os
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import django

from tests.support import cache
from tests.support.cluster import tickwork

ROOT = Path(__file__).parents[2]
DATABASE_NAME = "tickwork"
# What decides the tables and their first rows.
SOURCES = (
    "settings/django.py",
    "settings/web.py",
    "tests/support/migrated.py",
    "tickwork/core/apps.py",
    "tickwork/core/cluster/shards.py",
    "tickwork/core/db/*/base.py",
    "tickwork/core/maintenance/schema.py",
    "tickwork/core/migrations/*.py",
    "tickwork/core/sql/compatibility.py",
)


def copy_sqlite(home):
    """Give this data folder a new database."""

    def make(folder):
        _migrate(TICKWORK_HOME=str(folder))

    for left_over in home.glob("tickwork.sqlite3*"):
        left_over.unlink()
    cache.copy("sqlite-migrated", _inputs(sqlite3.sqlite_version), make, home)


def copy_data(server):
    """Give a server that has yet to start the database `DATABASE_NAME`."""

    def make(folder):
        with tempfile.TemporaryDirectory() as scratch:
            with type(server)(server.kind, scratch, server.options) as first:
                first.execute(f"CREATE DATABASE {DATABASE_NAME}")
                url = first.url + DATABASE_NAME
                _migrate(TICKWORK_HOME=f"{scratch}/home", TICKWORK_DATABASE_URL=url)
            first.copy_data_to(folder)

    cache.copy(f"{server.kind}-migrated", _inputs(server.build()), make, server.folder / "data")


def _inputs(engine):
    files = [file for pattern in SOURCES for file in sorted(ROOT.glob(pattern))]
    return [engine, sys.version, django.__version__, *(file.read_bytes() for file in files)]


def _migrate(**settings):
    ours = ("TICKWORK_", "DJANGO_")
    env = {name: text for name, text in os.environ.items() if not name.startswith(ours)}
    env |= {"PYTHONPATH": str(ROOT), "TICKWORK_SECRET_KEY": "encrypts nothing", **settings}
    subprocess.run(tickwork("migrate"), env=env, check=True, stdout=subprocess.DEVNULL)
