"""The relay alone, where its deadlines can be shortened."""

import asyncio
import json
import select
import socket
from contextlib import ExitStack

import httpx
import pytest

from tests.support.servers import HOST, free_port
from tickwork.core.models import Forward
from webui.server import relay


@pytest.fixture
def silent_shard(monkeypatch):
    """One that takes connections, and never answers."""
    monkeypatch.setattr(relay, "_DEADLINES", httpx.Timeout(60, read=0.01))
    monkeypatch.setattr(relay, "_transport", relay._transport.__wrapped__)  # Each loop its own.
    with ExitStack() as exits:
        yield lambda: exits.enter_context(socket.create_server((HOST, 0)))


def relayed(method, ports):
    forwards = [Forward(url=f"http://{HOST}:{port}", shard=n) for n, port in enumerate(ports, 1)]
    path = "/api/v1/runs/7"
    scope = {"method": method, "path": path, "raw_path": path.encode()}
    scope |= {"query_string": b"", "headers": []}
    sent = []

    async def send(message):
        sent.append(message)

    asyncio.run(relay.relay(scope, b"", send, forwards))
    start, body = sent
    return start["status"], dict(start["headers"]), json.loads(body["body"])


def port_of(shard):
    return shard.getsockname()[1]


def test_a_shard_that_stays_silent_is_a_time_out(silent_shard):
    status, headers, problem = relayed("GET", [port_of(silent_shard())])
    assert (status, headers[b"Retry-After"], problem["detail"]) == (504, b"5", relay.NO_ANSWER)


def was_asked(shard):
    return bool(select.select([shard], [], [], 0)[0])


@pytest.mark.parametrize(("method", "goes_on"), [("GET", True), ("POST", False)])
def test_a_change_that_may_have_been_made_is_put_to_no_other_shard(silent_shard, method, goes_on):
    first, second = silent_shard(), silent_shard()
    status, _, _ = relayed(method, [port_of(first), port_of(second)])
    assert (status, was_asked(first), was_asked(second)) == (504, True, goes_on)


def test_a_change_goes_past_a_shard_that_is_down(silent_shard):
    second = silent_shard()
    relayed("POST", [free_port(), port_of(second)])
    assert was_asked(second)
