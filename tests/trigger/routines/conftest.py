import pytest

from tests.support.servers import RedisServer
from tests.trigger.routines.servers import CeleryWorker, WebServer
from tests.trigger.routines.support import Routines
from tests.trigger.runner.support import temporary_node


@pytest.fixture(scope="module")
def routines():
    with temporary_node() as node:
        node.attach(lease=3600)
        yield Routines(node)


@pytest.fixture
def web():
    with WebServer() as server:
        yield server


@pytest.fixture(scope="module")
def worker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("celery")
    with RedisServer(folder / "redis") as redis, CeleryWorker(folder, redis.url) as worker:
        yield worker
