"""The live log.

The browser asks one `Question` at a time, and each names the place to read from. So a slow reader
sets the pace, and a new connection goes on exactly where the last one ended.
"""

import asyncio
import json
import logging
import time
from typing import Annotated, Any, Literal

from channels.db import database_sync_to_async  # type: ignore[import-untyped]
from channels.generic.websocket import AsyncWebsocketConsumer  # type: ignore[import-untyped]
from django.urls import path
from pydantic import BaseModel, Field, ValidationError

from tickwork.core import log_tail
from tickwork.core.database import OUTAGES
from tickwork.core.errors import NotFound
from tickwork.core.log_tail import Excerpt, Extent, Filter, Fragment, Place
from webui.pages.runs import find_attempt
from webui.server.sockets import SIGNED_OUT

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.2
# With nothing new, an empty answer goes out after this long. It shows that the line is alive.
LONGEST_WAIT = 2.0
LONGEST_QUESTION = 4000

SERVER_ERROR, BAD_REQUEST, NO_SUCH_LOG = 4500, 4400, 4404

Count = Annotated[int, Field(ge=0, lt=2**31)]


class Question(BaseModel, extra="forbid", strict=True):
    """To read `after` or `before` a place, or from a `line`. With none, only the log's size."""

    id: int = 0
    after: tuple[Annotated[Count, Field(ge=1)], Count] | None = None
    before: tuple[Count, Count] | Literal["end"] | None = None
    line: Count | None = None
    stream: Literal["", "stdout", "stderr", "system"] = ""
    thread: str = Field("", max_length=100)
    text: str = Field("", max_length=200)

    def read(self, log: Extent) -> Excerpt | None:
        only = Filter(self.stream, self.thread, self.text)
        if self.before:
            place = log.end if self.before == "end" else Place(*self.before)
            return log_tail.read_before(log, place, only)
        if self.after:
            return log_tail.read_after(log, Place(*self.after), only)
        if self.line:
            return log_tail.read_after(log, log_tail.place_of(log, self.line), only)
        return None


class LogSocket(AsyncWebsocketConsumer):  # type: ignore[misc]
    _answering: asyncio.Task[None] | None = None
    _has_named_threads = False

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        try:
            question = Question.model_validate_json((text_data or "")[:LONGEST_QUESTION])
        except ValidationError:
            await self.close(BAD_REQUEST)
            return
        # A reader who jumps elsewhere must not wait out a question about the log's end.
        self._drop_question()
        self._answering = asyncio.create_task(self._try_to_answer(question))

    async def disconnect(self, code: int) -> None:
        self._drop_question()

    def _drop_question(self) -> None:
        if self._answering:
            self._answering.cancel()

    async def _try_to_answer(self, question: Question) -> None:
        try:
            await self._answer(question)
        except NotFound:
            await self.close(NO_SUCH_LOG)
        except OUTAGES:
            await asyncio.sleep(LONGEST_WAIT)
            await self.send(json.dumps({"id": question.id, "state": "outage"}))
        except Exception:  # Nobody awaits this task, so nobody else would report it.
            logger.exception("Could not read a log")
            await self.close(SERVER_ERROR)

    async def _answer(self, question: Question) -> None:
        if not await database_sync_to_async(self.scope["is_allowed"])():
            await self.close(SIGNED_OUT)
            return
        named = self.scope["url_route"]["kwargs"]
        attempt = await database_sync_to_async(find_attempt)(named["run_id"], named["number"])
        give_up_at = time.monotonic() + LONGEST_WAIT
        while True:
            log = await database_sync_to_async(log_tail.measure)(attempt.pk)
            excerpt = await database_sync_to_async(question.read)(log)
            is_idle = not excerpt or (question.after and excerpt.start == excerpt.end)
            if not is_idle or log.state == "complete" or time.monotonic() > give_up_at:
                break
            await asyncio.sleep(POLL_SECONDS)
        answer: dict[str, Any] = {"id": question.id, "state": log.state, "lines": log.lines}
        if excerpt:
            answer |= _as_json(excerpt)
        if not self._has_named_threads:
            answer["threads"] = await database_sync_to_async(log_tail.threads)(log)
        await self.send(json.dumps(answer, ensure_ascii=False))
        self._has_named_threads = True


def _as_json(excerpt: Excerpt) -> dict[str, Any]:
    fragments = [_fragment_as_json(fragment) for fragment in excerpt.fragments]
    return vars(excerpt) | {"fragments": fragments}


def _fragment_as_json(fragment: Fragment) -> dict[str, Any]:
    return {
        "line": fragment.line,
        "start": fragment.start,
        "at": fragment.chunk.at.isoformat(timespec="milliseconds"),
        "stream": fragment.chunk.stream,
        "thread": fragment.chunk.thread,
        "text": fragment.text,
    }


urlpatterns = [
    path("runs/<int:run_id>/attempts/<int:number>/log", LogSocket.as_asgi(), name="log_socket")
]
