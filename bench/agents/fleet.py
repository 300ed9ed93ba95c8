"""Idle agents on one web node. They are simulated: each makes an agent's calls, at its pace."""

import asyncio
import json
import logging
import random
import re
import resource
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any

from bench import footprint
from bench.agents.web_node import WebNode
from bench.findings import Findings
from tests.support.remote import join_token, new_credential, registration
from tests.support.servers import HOST
from tickwork import wire
from tickwork.common.errors import Outage
from tickwork.common.loops import Backoff
from tickwork.protocol import Beat, Sync
from trigger.remote.link import RemoteLink

JOINING_AT_ONCE = 8
PATIENCE = 60


class _Refused(Exception):
    pass


class _Connection:
    def __init__(self, port: int, credential: str) -> None:
        self._port, self._credential = port, credential
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def call(self, method: str, timeout: float = 15, **arguments: object) -> Any:
        try:
            async with asyncio.timeout(timeout):
                status, answer = await self._exchange(method, wire.encode(arguments))
        except (OSError, EOFError) as error:
            self.close()
            raise Outage(repr(error)) from None
        if status == 200:
            return answer
        raise (Outage if answer["error"] == "outage" else _Refused)(answer["detail"])

    def close(self) -> None:
        if self._streams:
            self._streams[1].close()
        self._streams = None

    async def _exchange(self, method: str, body: bytes) -> tuple[int, Any]:
        self._streams = self._streams or await asyncio.open_connection(HOST, self._port)
        reader, writer = self._streams
        request = (
            f"POST {wire.PREFIX}{method} HTTP/1.1\r\nHost: {HOST}\r\nAccept-Encoding: identity\r\n"
            f"Content-Length: {len(body)}\r\nContent-Type: application/json\r\n"
            f"Authorization: Bearer {self._credential}\r\n\r\n"
        )
        writer.write(request.encode() + body)
        head = await reader.readuntil(b"\r\n\r\n")
        [size] = re.findall(rb"(?i)content-length: (\d+)", head)
        return int(head.split()[1]), json.loads(await reader.readexactly(int(size)))


class _Agent:
    def __init__(self, name: str, port: int, counts: Counter[str]) -> None:
        credential = new_credential()
        self.beat_at = 0.0
        self._name, self._counts = name, counts
        self._calls, self._waits = _Connection(port, credential), _Connection(port, credential)
        self._session = name

    async def join(self, token: str) -> None:
        await self._calls.call("enrol", join_token=token, name=self._name)
        welcome = await self._calls.call(
            "register", registration=registration(session=self._session)
        )
        self._interval, self._lease = welcome["heartbeat"], welcome["lease"]

    async def live(self) -> None:
        try:
            await asyncio.gather(self._repeat(self._beat), self._repeat(self._wait))
        except _Refused:
            self._counts["refused"] += 1
        finally:
            self._calls.close()
            self._waits.close()

    async def _repeat(self, step: Callable[[], Awaitable[None]]) -> None:
        backoff = Backoff(self._name, min(RemoteLink.longest_wait, self._lease / 8))
        while True:
            try:
                await step()
                backoff.succeed()
            except Outage as error:
                backoff.fail(error)
                await asyncio.sleep(backoff.wait)

    async def _beat(self) -> None:
        began = time.monotonic()
        beat = Beat(self._session, random.random(), random.getrandbits(36), 2**36)
        await self._calls.call("heartbeat", self._lease / 4, beat=beat)
        self.beat_at = began
        self._counts["calls"] += 1
        await asyncio.sleep(began + self._interval - time.monotonic())

    async def _wait(self) -> None:
        wait = wire.Wait(self._session, claims=True, opens=True)
        reply = await self._waits.call("wait", wait.seconds + 15, wait=wait)
        self._counts["calls"] += 1
        if reply["claim"]:
            self._counts["woken"] += 1
            synced = await self._waits.call("sync", request=Sync(self._session, room=4))
            for each in synced["assignments"]:
                done = {"token": each["token"], "ending": "exited", "exit_code": 0}
                results: Any = [done | dict.fromkeys(("started_at", "ended_at"), time.time())]
                await self._waits.call("sync", request=Sync(self._session, results=results))
                self._counts["runs"] += 1


def measure(table: Findings, web: WebNode, size: int, window: float, outage: float) -> None:
    from tickwork.core.models import Node

    logging.getLogger(Backoff.__module__).disabled = True
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    token = join_token(["fleet"], uses=None)
    refused = asyncio.run(_trial(table, web, token, size, window, outage))
    fleet = Node.objects.filter(name__startswith="fleet-")
    lost = max(refused, size - fleet.filter(state="alive", crashes=0).count())
    table.judge("Agents declared crashed", lost, target="none", is_met=not lost)


async def _trial(
    table: Findings, web: WebNode, token: str, size: int, window: float, outage: float
) -> int:
    counts: Counter[str] = Counter()
    agents = [_Agent(f"fleet-{number}", web.port, counts) for number in range(size)]
    lives, newcomers = [], iter(agents)

    async def join_some() -> None:
        for agent in newcomers:
            await agent.join(token)
            lives.append(asyncio.create_task(agent.live()))

    await asyncio.gather(*(join_some() for _ in range(JOINING_AT_ONCE)))
    await _idle(table, web, counts, size, window)
    web.kill()
    await asyncio.sleep(outage)
    await asyncio.to_thread(web.start)
    back_at = time.monotonic()
    await _until(lambda: all(agent.beat_at > back_at - outage / 2 for agent in agents))
    name = f"Seconds until all have a lease again, after {outage:g} s without a web node"
    table.note(name, time.monotonic() - back_at)
    await asyncio.sleep(RemoteLink.longest_wait)
    await asyncio.to_thread(_request_a_run)
    await _until(lambda: counts["runs"])
    await asyncio.sleep(1)
    table.note("Agents woken for one run", counts["woken"])
    return counts["refused"]


async def _idle(
    table: Findings, web: WebNode, counts: Counter[str], size: int, window: float
) -> None:
    before, calls_before, began = web.cpu_seconds(), counts["calls"], time.monotonic()
    monitor = {"monitor": next(r for r in web.cluster.roles if "monitor" in r.command)}
    others = footprint.cpu_seconds(monitor)
    await asyncio.sleep(window)
    used, seconds = web.cpu_seconds() - before, time.monotonic() - began
    name = f"The web node with {size:,} idle agents, % of a core"
    table.judge(name, 100 * used / seconds, target="under 50", is_met=used < seconds / 2)
    table.note("That is, for each call, ms", 1000 * used / (counts["calls"] - calls_before))
    for role, spent in (footprint.cpu_seconds(monitor) - others).items():
        table.note(f"Meanwhile {role}, % of a core", 100 * spent / seconds)
    table.note("The web node's threads", sum(each.num_threads() for each in web.processes()))
    held = sum(footprint.connections(each).get("database", 0) for each in web.processes())
    table.note("Its connections to the database server", held)


async def _until(condition: Callable[[], object]) -> None:
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.1)


def _request_a_run() -> None:
    from tests.support.domain import define, request_run

    request_run(define("for-the-fleet", group="fleet"))
