"""The socket that tells an open page when to fetch itself again. See live.js.

The browser sends nothing. It gets `{"pulse": TEXT}` at once, at every change, and every few seconds
as a sign of life.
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

LOOK_EVERY = 0.5
SIGN_OF_LIFE_EVERY = 5.0
# On a large installation the pulse is taken less often, so that it stays this share of the time.
LARGEST_SHARE = 0.05
LONGEST_REST = 5.0


class SharedPulse:
    def __init__(self) -> None:
        self._pulse = ""
        self._stale_at = 0.0

    def read(self, project: Project) -> str:
        if (began := time.monotonic()) >= self._stale_at:
            self._pulse = change_token.take(project)
            ended = time.monotonic()
            self._stale_at = ended + min((ended - began) / LARGEST_SHARE, LONGEST_REST)
            self._stale_at = max(self._stale_at, began + LOOK_EVERY)
        return self._pulse


_pulses: defaultdict[int, SharedPulse] = defaultdict(SharedPulse)  # By the project's id.


class PulseSocket(AsyncWebsocketConsumer):  # type: ignore[misc]
    async def __call__(self, *call: Any) -> None:
        self._telling: asyncio.Task[None] | None = None
        try:
            await super().__call__(*call)
        finally:
            if self._telling:
                self._telling.cancel()

    async def connect(self) -> None:
        await self.accept()
        self._telling = asyncio.create_task(self._tell())

    async def _tell(self) -> None:
        try:
            while True:
                await self._tell_for(SIGN_OF_LIFE_EVERY)
        except OUTAGES:
            await self.close(TRY_AGAIN_LATER)

    async def _tell_for(self, seconds: float) -> None:
        told, until = "", time.monotonic() + seconds
        project = self.scope["project"]
        while time.monotonic() < until:
            if (latest := await in_shared_thread(_pulses[project.pk].read)(project)) != told:
                await self.send(json.dumps({"pulse": (told := latest)}))
            await asyncio.sleep(LOOK_EVERY)


urlpatterns = [path("pulse", PulseSocket.as_asgi(), name="pulse_socket")]
