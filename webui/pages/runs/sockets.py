"""The live log.

The browser asks one `Question` at a time, and each names the place to read from. So a slow reader
sets the pace, and a new connection goes on exactly where the last one ended.

All questions that wait for output are looked at together, five times a second. One batch checks
every viewer's access, measures every log and brings its newest chunks. Most answers are made of
those, and only the others need queries of their own.
"""

import asyncio
import json
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from django.db import close_old_connections
from django.urls import path
from pydantic import BaseModel, Field, ValidationError

from tickwork.common.errors import NotFound, Outage
from tickwork.core.db.database import OUTAGES
from tickwork.core.logs import log_tail
from tickwork.core.logs.log_tail import Excerpt, Extent, Filter, Fragment, Place
from webui.http.batches import Batches
from webui.http.sockets import SIGNED_OUT, Socket, next_tick
from webui.http.threads import Busy, Threads
from webui.http.viewers import Viewer, are_allowed
from webui.pages.runs.runs import find_attempt

T = TypeVar("T")
logger = logging.getLogger(__name__)

POLL_SECONDS = 0.2
# With nothing new, an empty answer goes out after this long. It serves as a keepalive.
LONGEST_WAIT = 2.0
LONGEST_QUESTION = 4000
READS_AT_ONCE = 3
# Shared by the followers who need queries of their own: those who search, or cannot keep up. So a
# crowd of them gets longer answers, and not more of them.
READS_A_SECOND = 40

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

    @property
    def only(self) -> Filter:
        return Filter(self.stream, self.thread, self.text)

    def read(self, attempt_id: int) -> tuple[Extent, Excerpt]:
        log = log_tail.measure(attempt_id)
        if self.before:
            place = log.end if self.before == "end" else Place(*self.before)
            return log, log_tail.read_before(log, place, self.only)
        place = Place(*self.after) if self.after else log_tail.place_of(log, self.line or 1)
        return log, log_tail.read_after(log, place, self.only)


class _Look(NamedTuple):
    viewer: Viewer
    attempt_id: int
    since: int | None  # The chunk from which it would read on.


def _look_at_all(looks: list[_Look]) -> list[Extent | None]:
    """None for a viewer who is no longer allowed."""
    since: dict[int, int | None] = {}
    for _, attempt_id, seq in looks:
        since[attempt_id] = min(filter(None, [seq, since.get(attempt_id)]), default=None)
    logs = log_tail.measure_all(since)
    allowed = are_allowed([look.viewer for look in looks])
    return [
        logs[look.attempt_id] if may else None for look, may in zip(looks, allowed, strict=True)
    ]


class _Followers:
    """This process's reads from the database of what follows in a live log."""

    def __init__(self) -> None:
        self._count = 0

    @contextmanager
    def joined(self) -> Iterator[float]:
        """Gives the seconds to wait first, which for a lone follower are none."""
        wait = self._count / READS_A_SECOND
        self._count += 1
        try:
            yield wait
        finally:
            self._count -= 1


_looks = Batches(_look_at_all, pause=0)
_followers = _Followers()
_threads, _read_slots = Threads(), asyncio.Semaphore(READS_AT_ONCE)


async def _reading(read: Callable[[], T]) -> T:
    """However many logs are open, they share a few threads and their connections."""

    def on_a_sound_connection() -> T:
        close_old_connections()
        return read()

    async with _read_slots:
        return await _threads.run(on_a_sound_connection)


class LogSocket(Socket):
    _answering: asyncio.Task[None] | None = None
    _attempt_id: int | None = None
    _end: Place | None = None  # The log's, at the last answer.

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
        except (*OUTAGES, Outage, Busy):
            await asyncio.sleep(LONGEST_WAIT)
            await self.send(json.dumps({"id": question.id, "state": "outage"}))
        except Exception:  # Nobody awaits this task, so nobody else would report it.
            logger.exception("Could not read a log")
            await self.close(SERVER_ERROR)

    async def _answer(self, question: Question) -> None:
        give_up_at = time.monotonic() + LONGEST_WAIT
        if question.after and question.after == self._end:
            await next_tick(POLL_SECONDS)
        while log := await self._look(question):
            log, excerpt = await _read(question, log)
            is_idle = not excerpt or (question.after and excerpt.start == excerpt.end)
            if not is_idle or log.state == "complete" or time.monotonic() > give_up_at:
                await self._send_answer(question, log, excerpt)
                return
            await next_tick(POLL_SECONDS)
        await self.close(SIGNED_OUT)

    async def _look(self, question: Question) -> Extent | None:
        if self._attempt_id is None:
            named = self.scope["url_route"]["kwargs"]
            attempt = await _reading(partial(find_attempt, named["run_id"], named["number"]))
            self._attempt_id = attempt.pk
        # A question may name a place that the log has not reached.
        since = min(question.after[0], self._end.seq) if question.after and self._end else None
        return await _looks.submit(_Look(self.scope["viewer"], self._attempt_id, since))

    async def _send_answer(self, question: Question, log: Extent, excerpt: Excerpt | None) -> None:
        answer: dict[str, Any] = {"id": question.id, "state": log.state, "lines": log.lines}
        if excerpt:
            answer |= _as_json(excerpt)
        if not self._end:
            answer["threads"] = await _reading(partial(log_tail.threads, log))
        await self.send(json.dumps(answer, ensure_ascii=False))
        self._end = log.end


async def _read(question: Question, log: Extent) -> tuple[Extent, Excerpt | None]:
    if not (question.before or question.after or question.line):
        return log, None
    after = None if question.before else question.after
    if after and (newest := log_tail.read_newest(log, Place(*after), question.only)):
        return log, newest
    with _followers.joined() if after and log.state == "live" else nullcontext(0) as wait:
        await asyncio.sleep(wait)
        return await _reading(partial(question.read, log.attempt_id))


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
