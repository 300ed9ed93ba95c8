"""The socket that tells an open page when to fetch itself again. See live.js.

The browser sends nothing. It gets `{"pulse": TEXT}` at once, at every change, and every few seconds
as a keepalive. TEXT is the project's change token.
"""

import asyncio
import json
import time
from collections import defaultdict
from typing import Any

from channels.generic.websocket import AsyncWebsocketConsumer  # type: ignore[import-untyped]
from django.urls import path

from tickwork.core.db.database import OUTAGES
from tickwork.core.models import Project
from tickwork.core.reports import change_token
from webui.http.sockets import TRY_AGAIN_LATER, in_shared_thread

POLL_EVERY = 0.5
KEEPALIVE_EVERY = 5.0
# On a large installation the token is computed less often, to take at most this share of the time.
LARGEST_SHARE = 0.05
MAX_CACHE_SECONDS = 5.0


class CachedToken:
    def __init__(self) -> None:
        self._token = ""
        self._stale_at = 0.0

    def read(self, project: Project) -> str:
        if (began := time.monotonic()) >= self._stale_at:
            self._token = change_token.take(project)
            ended = time.monotonic()
            self._stale_at = ended + min((ended - began) / LARGEST_SHARE, MAX_CACHE_SECONDS)
            self._stale_at = max(self._stale_at, began + POLL_EVERY)
        return self._token


_tokens: defaultdict[int, CachedToken] = defaultdict(CachedToken)  # By the project's id.


class ChangeSocket(AsyncWebsocketConsumer):  # type: ignore[misc]
    async def __call__(self, *call: Any) -> None:
        self._sender: asyncio.Task[None] | None = None
        try:
            await super().__call__(*call)
        finally:
            if self._sender:
                self._sender.cancel()

    async def connect(self) -> None:
        await self.accept()
        self._sender = asyncio.create_task(self._send_changes())

    async def _send_changes(self) -> None:
        try:
            while True:
                await self._send_changes_for(KEEPALIVE_EVERY)
        except OUTAGES:
            await self.close(TRY_AGAIN_LATER)

    async def _send_changes_for(self, seconds: float) -> None:
        sent, until = "", time.monotonic() + seconds
        project = self.scope["project"]
        while time.monotonic() < until:
            if (latest := await in_shared_thread(_tokens[project.pk].read)(project)) != sent:
                await self.send(json.dumps({"pulse": (sent := latest)}))
            await asyncio.sleep(POLL_EVERY)


urlpatterns = [path("pulse", ChangeSocket.as_asgi(), name="pulse_socket")]
