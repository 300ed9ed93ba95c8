"""The HTTP side of pings, in Healthchecks' protocol.

They are answered in front of Django and stored in batches, by one thread. So a burst of them takes
none of the threads of other requests, and no key reaches a log or an error page.
"""

import asyncio
import logging
import re
import time
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any, cast
from urllib.parse import parse_qs

from django.http import HttpResponse

from tickwork.common.errors import Outage, TooFast
from tickwork.core.cluster import uptime
from tickwork.core.db.clock import database_now
from tickwork.core.db.database import OUTAGES, batches, then_resting
from tickwork.core.models import Forward, Project
from tickwork.core.planning.watched_jobs import pings
from tickwork.core.planning.watched_jobs.pings import Answer, Ping
from tickwork.schedules.crontab.wrapping import BYTES_AT_EACH_END
from webui.http import shard_routing
from webui.http.batches import Batches
from webui.http.handlers import Application, Receive, Scope, Send
from webui.http.ping_urls import PREFIX
from webui.http.rate_limits import Account, Allowance
from webui.http.streams import PLAIN_TEXT
from webui.http.threads import Threads
from webui.http.work import in_thread
from webui.server.failures import RETRY_AFTER
from webui.server.relay import relay, send_whole

logger = logging.getLogger(__name__)

MAX_SENT = 10_000_000
BODY_LIMIT = 2 * BYTES_AT_EACH_END
BODY_DEADLINE = 30
PINGS_A_TRANSACTION = 50
PAUSE = 0.02
MOST_WAITING_BYTES = 64 * 1024 * 1024
MOST_ACCOUNTS = 50_000
METHODS = ("GET", "HEAD", "POST")

_OF_ONE_JOB = Allowance(3, BODY_LIMIT, most_open=100, burst=30)
_NO_ROOM = "[tickwork] its output is left out, as too many pings came at once\n"
_NOT_STORED = (503, "Tickwork cannot store this now")
_UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_PATH = re.compile(
    rf"{PREFIX}([\w.-]{{1,128}})/({_UUID})(?:/(start|fail|log)|/([0-9]{{1,9}}))?/?", re.ASCII
)
_ANSWERS = {
    Answer.TAKEN: (200, "OK"),
    Answer.UNKNOWN: (404, "not found"),
    Answer.FROZEN: (503, "the project is being moved"),
    Answer.TOO_MANY: (429, "too many runs have started, and not ended"),
}

_Arrival = tuple[Ping, float]  # With the steady clock's time. The database's may be out of reach.


class _Refused(Exception):
    """With a status and a text."""


class PingRoutes:
    """Answers pings, and passes on the rest."""

    def __init__(self, rest: Application) -> None:
        self._rest = rest
        self._batches = Batches(_store, PAUSE)
        self._accounts: dict[str, Account] = {}
        self._waiting_bytes = 0
        self._refusals = _Refusals()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith(PREFIX):
            return await self._rest(scope, receive, send)
        scope, shard = shard_routing.without_number(scope)
        came = time.monotonic()
        try:
            body = await _read_body(receive, _size_of_output(scope))
            ping = _read_ping(scope, body)
            if shard not in (None, shard_routing.own_number()):
                raise _Refused(421, f"this ping is for shard {shard}")
            answer = await self._submit(ping, came)
        except _Refused as refusal:
            return await _answer(scope, send, *refusal.args)
        if isinstance(answer, Answer):
            return await _answer(scope, send, *_ANSWERS[answer])
        if answer.shard in shard_routing.already_asked(scope):
            return await _answer(scope, send, *_ANSWERS[Answer.FROZEN])
        headers = [each for each in scope["headers"] if each[0] == shard_routing.ASKED]
        return await relay({**scope, "headers": headers}, body, send, [answer])

    async def _submit(self, ping: Ping, came: float) -> Answer | Forward:
        if len(self._accounts) >= MOST_ACCOUNTS:
            self._accounts.clear()
        account = self._accounts.setdefault(ping.key, Account(_OF_ONE_JOB))
        sent = len(ping.text)
        # To refuse it would be an outage, which excuses every job, and which anybody could cause.
        if sent and self._waiting_bytes + sent > MOST_WAITING_BYTES:
            ping = replace(ping, text=_NO_ROOM)
        self._waiting_bytes += (size := len(ping.text))
        try:
            with account.call():
                account.count_bytes(sent)
                return await self._batches.submit((ping, time.monotonic()))
        except TooFast:
            raise _Refused(429, "rate limited") from None
        except Outage:
            self._refusals.note(came)
            raise _Refused(*_NOT_STORED) from None
        finally:
            self._waiting_bytes -= size


class _Refusals:
    """Stores when pings were refused, as soon as the database takes that."""

    def __init__(self) -> None:
        self._thread = Threads(1)
        self._task: asyncio.Task[None] | None = None
        self._first = self._last = 0.0

    def note(self, came: float) -> None:
        self._last = time.monotonic()
        if self._task is None:
            self._first, self._task = came, asyncio.create_task(self._keep_trying())

    async def _keep_trying(self) -> None:
        stored = 0.0
        while stored != (last := self._last):
            with suppress(Outage):
                await in_thread(self._thread, self._store)
                stored = last
            await asyncio.sleep(1)
        self._task = None

    def _store(self) -> None:
        now = database_now()
        uptime.note_refusals(uptime.Outage(_instant(self._first, now), _instant(self._last, now)))
        self._first = self._last


def _instant(steady: float, now: datetime) -> datetime:
    return now - timedelta(seconds=time.monotonic() - steady)


def _store(arrivals: list[_Arrival]) -> list[Answer | Forward | Exception]:
    now = database_now()
    dated = [replace(ping, at=_instant(came, now)) for ping, came in arrivals]
    answers: list[Answer | Exception] = []
    for some in batches(dated, PINGS_A_TRANSACTION):
        try:
            with then_resting():
                answers += _receive(list(some))
        except OUTAGES:
            if not answers:
                raise
            # Those that are stored must not be sent again.
            return [*answers, *(Outage("The database is down.") for _ in dated[len(answers) :])]
    pairs = list(zip(dated, answers, strict=True))
    forwards = _forwards({ping.project for ping, answer in pairs if answer is Answer.UNKNOWN})
    return [forwards.get(ping.project, a) if a is Answer.UNKNOWN else a for ping, a in pairs]


def _receive(some: list[Ping]) -> list[Answer | Exception]:
    try:
        return list(pings.receive(some, database_now()))
    except OUTAGES:
        raise
    except Exception:
        if some[1:]:  # One job's trouble must not cost the others their pings.
            return [answer for ping in some for answer in _receive([ping])]
        logger.exception("Could not store a ping for project %s", some[0].project)
        return [_Refused(*_NOT_STORED)]


def _forwards(projects: set[str]) -> dict[str, Forward]:
    here = Project.objects.visible().values("name")
    moved = Forward.objects.filter(project__in=projects).exclude(project__in=here)
    return {forward.project: forward for forward in moved}


def _parameter(scope: Scope, name: str) -> str:
    return str(parse_qs(scope["query_string"].decode("latin-1")).get(name, [""])[-1])


def _size_of_output(scope: Scope) -> int:
    """The wrapper of a cron job has left out the middle itself."""
    size = _parameter(scope, "size")
    return int(size) if re.fullmatch("[0-9]{1,18}", size) else 0


async def _read_body(receive: Receive, size_of_output: int) -> bytes:
    """Of a long one, the start and the end. Its ping counts all the same."""
    kept, size, has_more, half = bytearray(), 0, True, BYTES_AT_EACH_END
    try:
        async with asyncio.timeout(BODY_DEADLINE):
            while has_more:
                message = await receive()
                if message["type"] != "http.request":
                    raise _Refused(400, "the body was cut short")
                has_more, part = message.get("more_body", False), message.get("body", b"")
                if (size := size + len(part)) > MAX_SENT:
                    raise _Refused(413, f"a body may have at most {MAX_SENT:,} bytes")
                kept += part
                del kept[half:-half]
    except TimeoutError:
        raise _Refused(408, "the body took too long") from None
    if (left_out := max(size, size_of_output) - BODY_LIMIT) > 0:
        notice = f"\n[tickwork] {left_out:,} bytes of output are left out here\n"
        kept[half:half] = notice.encode()
    return bytes(kept)


def _read_ping(scope: Scope, body: bytes) -> Ping:
    if not (found := _PATH.fullmatch(scope["path"])):
        raise _Refused(*_ANSWERS[Answer.UNKNOWN])
    if scope["method"] not in METHODS:
        raise _Refused(405, f"use {', '.join(METHODS)}")
    project, key, action, code = found.groups()
    if code and int(code) > 255:
        raise _Refused(400, "invalid url format")
    rid = _parameter(scope, "rid").lower()
    if rid and not re.fullmatch(_UUID, rid):
        raise _Refused(400, "invalid uuid format")
    text = body.decode(errors="replace").replace(key, "***")  # Viewers read the log.
    exit_code = int(code) if code else None
    return Ping(
        project, key, cast(Any, action or "success"), datetime.now(UTC), exit_code, rid, text
    )


async def _answer(scope: Scope, send: Send, status: int, text: str) -> None:
    response = HttpResponse(text, PLAIN_TEXT, status)
    response["Ping-Body-Limit"] = BODY_LIMIT
    response["Access-Control-Allow-Origin"] = "*"
    response["Cache-Control"] = "no-store"
    if status in (429, 503):
        response["Retry-After"] = RETRY_AFTER
    elif status == 405:
        response["Allow"] = ", ".join(METHODS)
    elif status in (408, 413):
        response["Connection"] = "close"
    if scope["method"] == "HEAD":
        response.content = b""
    await send_whole(response, send)
