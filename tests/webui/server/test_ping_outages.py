"""A ping that cannot be stored here: its project has moved, or the database fails."""

import asyncio
import uuid

import httpx
from django.db import OperationalError

from tickwork.core.cluster import forwarding
from tickwork.core.models import Uptime
from tickwork.core.planning.watched_jobs import pings
from webui.server import pings as routes
from webui.server.pings import PingRoutes

PATH = f"/ping/shop/{uuid.uuid4()}/3"


async def post(path):
    async with httpx.AsyncClient(transport=httpx.ASGITransport(PingRoutes(None))) as client:
        return await client.post(f"http://localhost{path}", content=b"output")


def test_it_follows_its_project_to_another_shard(project):
    seen = []

    async def other_shard(reader, writer):
        seen.append(await reader.readuntil(b"output"))
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nOK")
        writer.close()

    async def scene():
        async with await asyncio.start_server(other_shard, "127.0.0.1") as server:
            url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            await asyncio.to_thread(forwarding.record, "shop", url=url, shard=1, identity="a")
            return await post(f"{PATH}?rid={uuid.UUID(int=1)}")

    assert asyncio.run(scene()).text == "OK"
    assert seen[0].startswith(f"POST {PATH}?shard=1&rid={uuid.UUID(int=1)} ".encode())


def test_a_refusal_is_recorded_however_short_the_outage(project, monkeypatch):
    def fail(*_):
        raise OperationalError

    async def scene():
        answer = await post(PATH)
        async with asyncio.timeout(30):
            while not await asyncio.to_thread(Uptime.objects.filter(server="").exists):
                await asyncio.sleep(0.01)
        return answer

    monkeypatch.setattr(pings, "receive", fail)
    answer = asyncio.run(scene())

    assert (answer.status_code, answer.headers["Retry-After"]) == (503, "5")


def test_neither_a_flood_nor_one_jobs_trouble_passes_for_an_outage(project, monkeypatch):
    taken, noted = [], []

    def receive(some, now):
        taken.extend(ping.text for ping in some)
        if some[0].exit_code == 4:
            raise ValueError("odd")
        return [pings.Answer.TAKEN]

    monkeypatch.setattr(routes, "MOST_WAITING_BYTES", 1)
    monkeypatch.setattr(routes._Refusals, "note", lambda self, came: noted.append(came))
    monkeypatch.setattr(pings, "receive", receive)

    assert [asyncio.run(post(PATH[:-1] + code)).status_code for code in "34"] == [200, 503]
    assert ("output is left out" in taken[0], noted) == (True, [])
