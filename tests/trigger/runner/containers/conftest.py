"""The runner's usual fixtures, but with every task in a container."""

from contextlib import contextmanager

import pytest

from tests.support.containers import DASH, PROGRAMS, temporary_podman
from tests.support.packages import serving_index
from tests.support.waiting import wait_until
from tests.trigger.runner.bundles.support import Jobs
from tests.trigger.runner.support import temporary_node
from trigger.runner.protocol import ContainerSettings


@pytest.fixture(scope="package")
def podman():
    with temporary_podman() as podman:
        yield podman


@contextmanager
def in_containers(podman, monkeypatch, use_cgroups=True):
    for name, text in podman.env.items():
        monkeypatch.setenv(name, text)
    with temporary_node(use_cgroups) as node:
        plain_order = node.order
        node.engine = [podman.program]
        node.grants = [f"--{PROGRAMS}", f"--volume={node.shared}:{node.shared}"]

        def order(command=None, *, image=DASH, login=None, **options):
            if image == DASH:
                podman.image(DASH)
            settings = image and ContainerSettings(
                image, "podman", node.engine, 60, login, node.grants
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
def new_node(podman, monkeypatch):
    with in_containers(podman, monkeypatch) as node:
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
