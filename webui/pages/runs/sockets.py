"""The live log.

The browser asks one `Question` at a time, and each names the place to read from. So a slow reader
sets the pace, and a new connection goes on exactly where the last one ended.
"""

import asyncio
import json
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Annotated, Any, Literal, TypeVar

from channels.generic.websocket import AsyncWebsocketConsumer  # type: ignore[import-untyped]
from django.db import close_old_connections
from django.urls import path
from pydantic import BaseModel, Field, ValidationError

from tickwork.common.errors import NotFound
from tickwork.core.db.database import OUTAGES
from tickwork.core.logs import log_tail
from tickwork.core.logs.log_tail import Excerpt, Extent, Filter, Fragment, Place
from webui.http.sockets import SIGNED_OUT
from webui.http.threads import Busy, Threads
from webui.pages.runs.runs import find_attempt

T = TypeVar("T")
logger = logging.getLogger(__name__)

POLL_SECONDS = 0.2
# With nothing new, an empty answer goes out after this long. It serves as a keepalive.
LONGEST_WAIT = 2.0
LONGEST_QUESTION = 4000
READS_AT_ONCE = 3
# Shared by all who follow live logs, so that a crowd gets longer answers and not more of them.
LOOKS_A_SECOND = 40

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


class _Followers:
    """This process's requests for what follows in a live log."""

    def __init__(self) -> None:
        self._count = 0

    @property
    def pause(self) -> float:
        return self._count / LOOKS_A_SECOND

    @contextmanager
    def joined(self) -> Iterator[float]:
        """Gives the seconds to wait first, which for a lone follower are none."""
        wait = self.pause
        self._count += 1
        try:
            yield wait
        finally:
            self._count -= 1


_followers = _Followers()
_threads, _read_slots = Threads(), asyncio.Semaphore(READS_AT_ONCE)


async def _reading(read: Callable[[], T]) -> T:
    """However many logs are open, they share a few threads and their connections."""

    def on_a_sound_connection() -> T:
        close_old_connections()
        return read()

    async with _read_slots:
        return await _threads.run(on_a_sound_connection)


class LogSocket(AsyncWebsocketConsumer):  # type: ignore[misc]
    _answering: asyncio.Task[None] | None = None
    _attempt_id: int | None = None
    _is_live = False
    _has_named_threads = False

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        try:
            question = Question.model_validate_json((text_data or "")[:LONGEST_QUESTION])
        except ValidationError:
            await self.close(BAD_REQUEST)
            return
        # A reader who jumps elsewhere must not wait for a request for the log's end.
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
        except (*OUTAGES, Busy):
            await asyncio.sleep(LONGEST_WAIT)
            await self.send(json.dumps({"id": question.id, "state": "outage"}))
        except Exception:  # Nobody awaits this task, so nobody else would report it.
            logger.exception("Could not read a log")
            await self.close(SERVER_ERROR)

    async def _answer(self, question: Question) -> None:
        if not await _reading(self.scope["is_allowed"]):
            await self.close(SIGNED_OUT)
            return
        give_up_at = time.monotonic() + LONGEST_WAIT
        look = partial(self._look, question)
        with _followers.joined() if question.after and self._is_live else nullcontext(0) as wait:
            await asyncio.sleep(wait)
            while not (answer := await _reading(partial(look, time.monotonic() > give_up_at))):
                await asyncio.sleep(max(POLL_SECONDS, _followers.pause))
        await self.send(answer)
        self._has_named_threads = True

    def _look(self, question: Question, is_last_look: bool) -> str | None:
        """The answer, unless it is worth waiting for new output."""
        if self._attempt_id is None:
            named = self.scope["url_route"]["kwargs"]
            self._attempt_id = find_attempt(named["run_id"], named["number"]).pk
        log = log_tail.measure(self._attempt_id)
        self._is_live = log.state == "live"
        excerpt = question.read(log)
        is_idle = not excerpt or (question.after and excerpt.start == excerpt.end)
        if is_idle and log.state != "complete" and not is_last_look:
            return None
        answer: dict[str, Any] = {"id": question.id, "state": log.state, "lines": log.lines}
        if excerpt:
            answer |= _as_json(excerpt)
        if not self._has_named_threads:
            answer["threads"] = log_tail.threads(log)
        return json.dumps(answer, ensure_ascii=False)


def _as_json(excerpt: Excerpt) -> dict[str, Any]:
    instants = {fragment.chunk.at for fragment in excerpt.fragments}
    written = {at: at.isoformat(timespec="milliseconds") for at in instants}
    fragments = [_fragment_as_json(each, written[each.chunk.at]) for each in excerpt.fragments]
    return vars(excerpt) | {"fragments": fragments}


def _fragment_as_json(fragment: Fragment, at: str) -> dict[str, Any]:
    return {
        "line": fragment.line,
        "start": fragment.start,
        "at": at,
        "stream": fragment.chunk.stream,
        "thread": fragment.chunk.thread,
        "text": fragment.text,
    }


urlpatterns = [
    path("runs/<int:run_id>/attempts/<int:number>/log", LogSocket.as_asgi(), name="log_socket")
]
