import pytest

from tests.support.certificates import Authority
from tests.support.servers import HOST, RedisServer, free_port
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
def authority():
    with Authority() as made:
        yield made


@pytest.fixture(scope="module")
def worker(tmp_path_factory, authority):
    """Its Redis has a second port, `tls_url`, for TLS."""
    folder, port = tmp_path_factory.mktemp("celery"), free_port()
    with (
        RedisServer(folder / "redis", authority.redis_options(port)) as redis,
        CeleryWorker(folder, redis.url) as worker,
    ):
        worker.tls_url = f"rediss://{HOST}:{port}/0"
        yield worker
