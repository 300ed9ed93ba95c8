"""Each test process has a data folder and a database of its own.

Their settings are in the environment, so a role that a test starts sees the same installation.
"""

import gc
import os
import secrets
import shutil
import tempfile
from pathlib import Path

import django
import pytest

from tests.support import migrated
from tests.support.cluster import Cluster
from tests.support.servers import DatabaseServer, RedisServer, no_sync

SERVER = pytest.StashKey[DatabaseServer | None]()


def pytest_addoption(parser):
    parser.addoption("--database", choices=["sqlite", "mariadb", "mysql"], default="mariadb")


def pytest_configure(config):
    folder = Path(tempfile.mkdtemp(prefix="tickwork-tests-"))
    config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
    for name in list(os.environ):
        if name.startswith("TICKWORK_") and not name.startswith("TICKWORK_TEST_"):
            del os.environ[name]  # A developer's own installation is not the tests' to touch.
    os.environ["TICKWORK_HOME"] = str(folder / "home")
    caches = Path(tempfile.mkdtemp(prefix="tickwork-caches-"))
    caches.chmod(0o711)  # Under root, tasks run as users who cannot enter `folder`.
    config.add_cleanup(lambda: shutil.rmtree(caches, ignore_errors=True))
    os.environ["TICKWORK_CACHE_DIR"] = str(caches)
    os.environ["TICKWORK_SECRET_KEY"] = secrets.token_urlsafe(48)
    if config.getoption("numprocesses", None):
        return  # Its workers would load this process's settings before they could make their own.
    os.environ["DJANGO_SETTINGS_MODULE"] = "settings.django"

    kind = config.getoption("database")
    server = None if kind == "sqlite" else DatabaseServer(kind, folder / kind, no_sync(kind))
    config.stash[SERVER] = server
    if server:
        os.environ["TICKWORK_DATABASE_URL"] = server.url + migrated.DATABASE_NAME
    gc.set_threshold(20_000)  # Imports and collection make many objects, and little garbage.
    django.setup()

    from django.contrib.auth.hashers import PBKDF2PasswordHasher

    PBKDF2PasswordHasher.iterations = 1  # In this process alone: roles hash at full strength.


def pytest_itemcollected(item):
    if "database_server" in item.fixturenames or item.get_closest_marker("django_db"):
        item.add_marker("database")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    # The longest have a time limit of their own. At the end, one would keep all others waiting.
    items.sort(key=lambda item: not item.get_closest_marker("timeout"))
    if config.getoption("database") == "sqlite":
        items[:] = [item for item in items if not item.get_closest_marker("mysql")]


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would walk every module and every test.


@pytest.fixture(scope="session")
def database_server(request):
    """The running MariaDB or MySQL server; None on SQLite."""
    if (server := request.config.stash[SERVER]) is None:
        yield None
        return
    migrated.copy_data(server)
    yield server.start()
    server.kill()


@pytest.fixture(scope="session")
def django_db_setup(database_server):
    from django.conf import settings
    from django.test import TransactionTestCase

    from tests.support import flushing

    if database_server is None:
        migrated.copy_sqlite(settings.TICKWORK_HOME)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TransactionTestCase, "_fixture_teardown", lambda _: flushing.flush())
        yield


@pytest.fixture
def redis_server(tmp_path, settings, monkeypatch):
    with RedisServer(tmp_path / "redis") as server:
        settings.TICKWORK_REDIS_URL = server.url
        monkeypatch.setenv("TICKWORK_REDIS_URL", server.url)
        yield server


@pytest.fixture
def project(transactional_db):
    """The project `default`, in a database where every commit is real."""
    from tickwork.core.models import Project

    return Project.named("default")


@pytest.fixture
def cluster(project, tmp_path):
    """Starts real roles. Ask for `redis_server` as well, and they use it."""
    cluster = Cluster(tmp_path)
    yield cluster
    cluster.close()
    for role in cluster.roles:
        print(f"--- {role.log.name}\n{role.output}")
    assert not [role.log for role in cluster.roles if "Traceback" in role.output]
