"""The runner's usual fixtures, but with every task in a container."""

from contextlib import contextmanager

import pytest

from tests.support.containers import DASH, PROGRAMS, temporary_engine
from tests.support.packages import serving_index
from tests.support.waiting import wait_until
from tests.trigger.runner.bundles.support import Jobs
from tests.trigger.runner.support import shorten, temporary_node
from trigger.runner.protocol import ContainerSettings


@pytest.fixture(scope="package")
def engine():
    with temporary_engine() as engine:
        yield engine


@contextmanager
def in_containers(engine, monkeypatch, use_cgroups=True):
    for name, text in engine.env.items():
        monkeypatch.setenv(name, text)
    shorten(monkeypatch, "containers.container", "SLOW_PULL_SECONDS", 60)  # Logs are compared.
    with temporary_node(use_cgroups) as node:
        plain_order = node.order
        node.engine = engine.command
        node.grants = [f"--{PROGRAMS}", f"--volume={node.shared}:{node.shared}"]

        def order(command=None, *, image=DASH, login=None, **options):
            if image == DASH:
                engine.image(DASH)
            settings = image and ContainerSettings(
                image, engine.kind, node.engine, 60, login, node.grants
            )
            return plain_order(command, container=settings, **options)

        node.order = order
        node.notes = lambda: list(node.folder.glob("containers/*"))
        try:
            yield node
        finally:
            if node.client and node.notes():
                node.client.kill()
                node.attach(lease=None)
                wait_until(lambda: not node.notes(), "the containers to be removed")


@pytest.fixture
def new_node(engine, monkeypatch):
    with in_containers(engine, monkeypatch) as node:
        yield node


@pytest.fixture
def node(new_node):
    new_node.attach()
    return new_node


@pytest.fixture
def each_node(node):
    return node


@pytest.fixture
def jobs(node):
    node.grants.append("--network=host")  # For the index, which is on loopback.
    with serving_index() as index:
        yield Jobs(node, index)
