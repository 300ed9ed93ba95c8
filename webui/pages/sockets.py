"""The live log.

The browser asks `{"after": N}`, and gets one answer with the chunks that follow number N. So a
slow reader sets the pace, and a new connection goes on exactly where the last one ended.
"""

import asyncio
import json
import time
from typing import Any

from channels.db import database_sync_to_async  # type: ignore[import-untyped]
from channels.generic.websocket import AsyncWebsocketConsumer  # type: ignore[import-untyped]
from django.contrib import auth
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest
from django.urls import path

from tickwork.core import log_tail
from tickwork.core.database import OUTAGES
from tickwork.core.errors import NotFound
from tickwork.core.models import LogChunk
from webui.pages.accounts import may_enter
from webui.pages.runs import find_attempt

POLL_SECONDS = 0.2
# With nothing new, an empty answer goes out after this long. It shows that the line is alive.
LONGEST_WAIT = 2.0

BAD_REQUEST, SIGNED_OUT, NO_SUCH_LOG = 4400, 4401, 4404


class LogSocket(AsyncWebsocketConsumer):  # type: ignore[misc]
    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if (after := _number_asked(text_data or "")) is None:
            await self.close(BAD_REQUEST)
            return
        try:
            await self._answer(after)
        except NotFound:
            await self.close(NO_SUCH_LOG)
        except OUTAGES:
            await asyncio.sleep(LONGEST_WAIT)
            await self.send(json.dumps({"chunks": [], "skipped": False, "state": "outage"}))

    async def _answer(self, after: int) -> None:
        if not await database_sync_to_async(self._is_still_signed_in)():
            await self.close(SIGNED_OUT)
            return
        attempt = await database_sync_to_async(find_attempt)(**self.scope["url_route"]["kwargs"])
        give_up_at = time.monotonic() + LONGEST_WAIT
        while True:
            tail = await database_sync_to_async(log_tail.follow)(attempt.pk, after=after)
            if tail.chunks or tail.state == "complete" or time.monotonic() > give_up_at:
                break
            await asyncio.sleep(POLL_SECONDS)
        chunks = [_as_json(chunk) for chunk in tail.chunks]
        answer = {"chunks": chunks, "skipped": tail.skipped, "state": tail.state}
        await self.send(json.dumps(answer, ensure_ascii=False))

    def _is_still_signed_in(self) -> bool:
        # The scope's session and user are as they were when the socket opened.
        request = HttpRequest()
        request.session = SessionStore(self.scope["session"].session_key)
        return may_enter(auth.get_user(request))


def _number_asked(text: str) -> int | None:
    try:
        after = json.loads(text[:100])["after"]
    except (ValueError, TypeError, KeyError):
        return None
    return after if type(after) is int and after >= 0 else None


def _as_json(chunk: LogChunk) -> dict[str, Any]:
    return {
        "seq": chunk.seq,
        "at": chunk.at.isoformat(timespec="milliseconds"),
        "stream": chunk.stream,
        "thread": chunk.thread,
        "text": chunk.text,
    }


urlpatterns = [path("runs/<int:run_id>/attempts/<int:number>/log", LogSocket.as_asgi())]
