"""The reverse proxy between one agent and the web nodes, which mishandles calls on demand."""

import asyncio
import random
import re
import threading
from collections import Counter
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from enum import StrEnum
from typing import Any

from tests.support.servers import HOST, free_port

SHARE = 0.7  # Of the calls, so that those which go wrong mix with those which go well.
LATEST_ANSWER = 2.0
LATEST_REQUEST = 8.0  # Long enough for the agent to have another session by then.
IDLE_TIMEOUT = 0.6
BAD_GATEWAY = b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 6\r\n\r\n<html>"
UPLOADS = b"POST /gateway/v1/put_blob ", b"POST /gateway/v1/put_large_blob "
_CLOSE = re.compile(rb"\r\nconnection: close", re.IGNORECASE)
_LENGTH = re.compile(rb"\r\ncontent-length: (\d+)", re.IGNORECASE)


class Trick(StrEnum):
    """Each is a kind of fault."""

    LOSE_ANSWERS = "lose answers"
    DELAY_ANSWERS = "delay answers"
    DOUBLE_ANSWERS = "double answers"
    DELAY_REQUESTS = "delay requests"
    DOUBLE_REQUESTS = "double requests"
    BAD_GATEWAY = "answer 502"
    IDLE_TIMEOUT = "time out when idle"


class Front:
    def __init__(self, web_ports: Sequence[int]) -> None:
        port = free_port()
        self.url = f"http://{HOST}:{port}"
        self.trick: Trick | None = None
        self.played: Counter[Trick] = Counter()
        self.greetings = 0  # An agent begins with one.
        self.uploads: Counter[int] = Counter()  # Those that await an answer, by a web node's port.
        self.uploads_go_to: int | None = None
        self._web_ports = web_ports
        self._tasks: set[asyncio.Task[Any]] = set()
        loop = asyncio.new_event_loop()
        loop.run_until_complete(asyncio.start_server(self._serve, HOST, port))
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Reading goes on during a call, so that a long poll ends when its agent hangs up."""
        requests: asyncio.Queue[bytes] = asyncio.Queue()
        answering = self._spawn(self._answer_all(requests, writer))
        answering.add_done_callback(lambda _: writer.close())
        with suppress(OSError, EOFError):
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                body = await reader.readexactly(_length_in(head) or 0)
                self.greetings += head.startswith(b"POST /gateway/v1/hello ")
                requests.put_nowait(head[:-2] + b"Connection: close\r\n\r\n" + body)
        answering.cancel()

    async def _answer_all(
        self, requests: asyncio.Queue[bytes], writer: asyncio.StreamWriter
    ) -> None:
        second_copy = b""
        with suppress(OSError):
            while True:
                request = await self._unless_idle(requests.get())
                if second_copy:  # It comes when the agent listens for the answer to its next call.
                    writer.write(second_copy)
                    self.played[Trick.DOUBLE_ANSWERS] += 1
                trick = self.trick if random.random() < SHARE else None
                answer = await self._unless_idle(self._answer(request, trick))
                writer.write(_CLOSE.sub(b"", answer, count=1))
                if not _is_whole(answer):
                    return
                is_doubled = trick == Trick.DOUBLE_ANSWERS
                second_copy = _CLOSE.sub(b"", answer, count=1) if is_doubled else b""

    async def _answer(self, request: bytes, trick: Trick | None) -> bytes:
        """Empty to hang up."""
        if self.trick == Trick.BAD_GATEWAY:
            self.played[Trick.BAD_GATEWAY] += 1
            return BAD_GATEWAY
        if trick in (Trick.DELAY_REQUESTS, Trick.DOUBLE_REQUESTS):
            self.played[trick] += 1
            is_at_once = trick == Trick.DOUBLE_REQUESTS and random.random() < 0.5
            self._spawn(self._pass_on(request, 0 if is_at_once else random.random()))
            if trick == Trick.DELAY_REQUESTS:
                return random.choice([b"", BAD_GATEWAY])
        answer = await self._pass_on(request)
        if trick == Trick.LOSE_ANSWERS == self.trick:
            self.played[trick] += 1
            if random.random() < 0.1:
                await asyncio.Event().wait()  # The agent must give up by itself.
            return random.choice([b"", BAD_GATEWAY, answer[:-1]])
        if trick == Trick.DELAY_ANSWERS == self.trick:
            self.played[trick] += 1
            await asyncio.sleep(random.uniform(0.1, LATEST_ANSWER))
        return answer

    async def _pass_on(self, request: bytes, lateness: float = 0.0) -> bytes:
        """As nginx does, it tries another web node if one refuses the connection."""
        await asyncio.sleep(lateness * LATEST_REQUEST)
        ports = random.sample(self._web_ports, len(self._web_ports))
        if is_upload := request.startswith(UPLOADS):
            ports.sort(key=lambda port: port != self.uploads_go_to)
        for port in ports:
            try:
                reader, writer = await asyncio.open_connection(HOST, port)
            except OSError:
                continue
            self.uploads[port] += is_upload
            try:
                writer.write(request)
                return await reader.read() or BAD_GATEWAY
            except OSError:
                break
            finally:
                self.uploads[port] -= is_upload
                writer.close()
        return BAD_GATEWAY

    async def _unless_idle(self, work: Coroutine[Any, Any, bytes]) -> bytes:
        task = self._spawn(work)
        try:
            while not (await asyncio.wait([task], timeout=IDLE_TIMEOUT))[0]:
                if self.trick == Trick.IDLE_TIMEOUT:
                    self.played[Trick.IDLE_TIMEOUT] += 1
                    raise TimeoutError
            return task.result()
        finally:
            task.cancel()

    def _spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        self._tasks.add(task := asyncio.create_task(work))  # The loop holds it only weakly.
        task.add_done_callback(self._tasks.discard)
        return task


def _length_in(head: bytes) -> int | None:
    return int(found[1]) if (found := _LENGTH.search(head)) else None


def _is_whole(answer: bytes) -> bool:
    head, end_of_head, body = answer.partition(b"\r\n\r\n")
    length = _length_in(head)
    return (
        body.endswith(b"0\r\n\r\n") if length is None else length == len(body) and bool(end_of_head)
    )
