from types import SimpleNamespace

import pytest

from tests.tickwork.client.support import ScriptedServer
from tickwork.client import Client, retry


@pytest.fixture(autouse=True)
def sleeps(monkeypatch):
    """The client's sleeps, which take no time but move its clock."""
    slept = []
    clock = SimpleNamespace(sleep=slept.append, monotonic=lambda: sum(slept))
    monkeypatch.setattr(retry, "time", clock)
    return slept


@pytest.fixture
def server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture
def client(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Client(server.url, "tw_test") as client:
        yield client
