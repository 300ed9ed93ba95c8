"""The socket that tells an open page when to fetch itself again. See live.js.

The browser sends nothing. It gets `{"pulse": TEXT}` at once, at every change, and every few seconds
as a keepalive. TEXT is the project's change token, or with `?run=ID` that run's, and then the
viewer's rank, which decides on a page's buttons.
"""

import asyncio
import json
import time
from collections import defaultdict
from typing import Any

from django.http import QueryDict
from django.urls import path

from tickwork.common.errors import Outage
from tickwork.core.db.database import retrying
from tickwork.core.models import Project
from tickwork.core.reports import change_token
from webui.http.batches import Batches
from webui.http.sockets import TRY_AGAIN_LATER, Socket, next_tick
from webui.pages.forms.controls import number_of

POLL_EVERY = 0.5
KEEPALIVE_EVERY = 5.0
# On a large installation the token is computed less often, to take at most this share of the time.
LARGEST_SHARE = 0.05
MAX_CACHE_SECONDS = 5.0


class CachedToken:
    _token: change_token.Token
    _stale_at = 0.0

    def read(self, project: Project) -> change_token.Token:
        if (began := time.monotonic()) >= self._stale_at:
            self._token = retrying(change_token.take)(project)
            ended = time.monotonic()
            self._stale_at = ended + min((ended - began) / LARGEST_SHARE, MAX_CACHE_SECONDS)
            # Until a little before the next tick, which may come a moment sooner than this one.
            self._stale_at = max(self._stale_at, began + 0.9 * POLL_EVERY)
        return self._token


def _read_all(projects: list[Project]) -> list[change_token.Token]:
    return [_tokens[project.pk].read(project) for project in projects]


_tokens: defaultdict[int, CachedToken] = defaultdict(CachedToken)  # By the project's id.
_reads = Batches(_read_all, pause=0)


class ChangeSocket(Socket):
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
        run_id = number_of(QueryDict(self.scope["query_string"]).get("run", ""))
        try:
            while True:
                await self._send_changes_for(KEEPALIVE_EVERY, run_id)
        except Outage:
            await self.close(TRY_AGAIN_LATER)

    async def _send_changes_for(self, seconds: float, run_id: int | None) -> None:
        sent, until = "", time.monotonic() + seconds
        viewer = self.scope["viewer"]
        while time.monotonic() < until:
            token = await _reads.submit(viewer.project)
            if (latest := f"{token.of_run(run_id)} {viewer.rank.name}") != sent:
                await self.send(json.dumps({"pulse": (sent := latest)}))
            await next_tick(POLL_EVERY)


urlpatterns = [path("pulse", ChangeSocket.as_asgi(), name="pulse_socket")]
