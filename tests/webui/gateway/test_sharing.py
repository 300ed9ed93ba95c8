"""How a web process shares itself out among agents, and when it says that it serves them."""

import asyncio
import threading
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from django.db import OperationalError

from tickwork.common.errors import Outage, TooFast
from webui.gateway.application import AgentRoutes
from webui.http import batches, rate_limits
from webui.http.batches import Batches
from webui.http.rate_limits import Account, Allowance


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=100.0, monotonic=lambda: clock.now)
    for module in (batches, rate_limits):
        monkeypatch.setattr(module, "time", clock)
    return clock


def admitted(account):
    """How many calls it takes before it refuses one."""
    for count in range(1000):
        try:
            with account.call():
                pass
        except TooFast:
            return count
    return None


def test_an_allowance_counts_calls_bytes_and_calls_at_once(clock):
    account = Account(Allowance(rate=10, max_body=0, bytes_a_call=100, most_open=2))
    assert admitted(account) == 20
    clock.now += 1
    account.count_bytes(400)
    assert admitted(account) == 6

    clock.now += 3600
    with ExitStack() as calls:
        calls.enter_context(account.call())
        calls.enter_context(account.call())
        assert admitted(account) == 0
    assert admitted(account) == 18


def test_batches_that_fail_or_hang_do_not_count_as_working(clock, transactional_db):
    seen, has_begun, may_end = [], threading.Event(), threading.Event()

    def work(items):
        seen.append(items)
        if "fail" in items:
            raise OperationalError("gone")
        if "hang" in items:
            has_begun.set()
            may_end.wait(30)
        return items

    async def scenario():
        beats = Batches(work, pause=0)
        outcomes = await asyncio.gather(*map(beats.submit, ["a", "fail"]), return_exceptions=True)
        assert [type(each) for each in outcomes] == [Outage, Outage]
        assert not beats.is_working
        assert await asyncio.gather(*map(beats.submit, "bc")) == ["b", "c"]
        assert beats.is_working

        hanging = asyncio.create_task(beats.submit("hang"))
        await asyncio.to_thread(has_begun.wait, 30)
        clock.now += 6
        assert not beats.is_working
        may_end.set()
        await hanging

    asyncio.run(scenario())
    assert seen == [["a", "fail"], ["b", "c"], ["hang"]]


def test_one_address_cannot_try_join_tokens_without_end(clock):
    routes, statuses = AgentRoutes(rest=None), []

    async def enrol(address):
        async def receive():
            return {"type": "http.request", "body": b"{}"}

        async def send(message):
            statuses.extend(filter(None, [message.get("status")]))

        request = {"type": "http", "method": "POST", "path": "/gateway/v1/enrol"}
        sender = {"client": (address, 1), "headers": [(b"authorization", b"Bearer new")]}
        await routes({**request, **sender, "query_string": b""}, receive, send)

    async def scenario():
        for address in ["192.0.2.1"] * 201 + ["192.0.2.2"]:
            await enrol(address)

    asyncio.run(scenario())
    assert statuses == [400] * 200 + [429, 400]
