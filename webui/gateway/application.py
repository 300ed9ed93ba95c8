"""The HTTP side of agents' calls: credentials, sizes and answers."""

import asyncio
import io
import re
import socket
from collections.abc import AsyncIterator
from contextlib import suppress

from django.core.handlers.asgi import ASGIRequest

from tickwork import wire
from tickwork.common import errors
from tickwork.common.errors import Outage, TickworkError, TooFast, TooLarge
from tickwork.protocol import AccessEnded
from webui.gateway.callers import Callers
from webui.gateway.calls import SMALL_BODY, Answer, Call, Calls
from webui.http import shard_routing
from webui.http.addresses import client_address
from webui.http.handlers import Application, Message, Receive, Scope, Send
from webui.http.rate_limits import Allowance

BODY_DEADLINE = 120  # Seconds. A batch of output must get through a slow line.
LINGER = 5

# Many machines behind one address may start together.
_ENROLLING = Allowance(100, SMALL_BODY, most_open=500)
_BEARER = re.compile(rb"Bearer ([!-~]{1,200})")
_MARK = re.compile(rb"[0-9a-f]{1,32}")
_STATUSES: list[tuple[type[TickworkError], int]] = [
    (Outage, 503),
    (TooFast, 429),
    (AccessEnded, 401),
    (errors.Forbidden, 403),
    (errors.NotFound, 404),
    (errors.Conflict, 409),
    (TooLarge, 413),
]
_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
]


class AgentRoutes:
    """Answers what is for the gateway, and passes on the rest."""

    def __init__(self, rest: Application) -> None:
        self._rest = rest
        self._callers = Callers()
        self._calls = Calls()

    def is_serving(self) -> bool:
        """Whether a heartbeat that came now would be stored, as far as this process can tell."""
        try:
            socket.socket().close()
        except OSError:
            return False  # It could accept no connection.
        is_working = self._calls.beats.is_working and self._callers.is_working
        return is_working and not self._calls.long_polls.is_stopping

    def stop(self) -> None:
        """End the long polls, which would hold up the exit."""
        self._calls.long_polls.stop()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith(wire.PREFIX):
            return await self._rest(scope, receive, send)
        body, send = _Body(receive), _marking(scope, send)
        try:
            return await self._serve(scope, body, send)
        except TickworkError as error:
            return await _refuse(error, body, send)

    async def _serve(self, scope: Scope, body: "_Body", send: Send) -> None:
        name = scope["path"].removeprefix(wire.PREFIX)
        shard, own = shard_routing.without_number(scope)[1], shard_routing.own_number()
        if shard not in (None, own):
            # No verdict on the agent, which its own shard may know well.
            raise Outage(f"This call is for shard {shard}, but reached shard {own}.")
        if scope["method"] != "POST" or name not in ("hello", "enrol", *self._calls.routes):
            raise TickworkError("This release of Tickwork has no such call.")
        if name == "hello":
            await body.read(SMALL_BODY)
            return await _answer(wire.encode(None), send)
        credential = _credential(scope)
        if name == "enrol":
            address = client_address(ASGIRequest(_head(scope), io.BytesIO()))
            with self._callers.account_of_address(address, _ENROLLING).call():
                given = await body.read(_ENROLLING.max_body)
                enrolled = await self._calls.enrol(credential, given, address)
            return await _answer(enrolled, send)
        try:
            return await self._call(name, credential, body, send)
        except AccessEnded:
            self._callers.forget(credential)
            raise

    async def _call(self, name: str, credential: str, body: "_Body", send: Send) -> None:
        allowance, handle = self._calls.routes[name]
        caller = await self._callers.find(credential)
        account = caller.account(allowance)
        with account.call():
            try:
                given = await body.read(allowance.max_body)
            finally:
                account.count_bytes(body.size)
            await _answer(await handle(Call(caller, account, given, body.receive)), send)


class _Body:
    def __init__(self, receive: Receive) -> None:
        self.receive = receive
        self.size = 0
        self.has_more = True

    async def read(self, most: int) -> bytes:
        parts = []
        deadline = wire.PIECE_DEADLINE if most > wire.MAX_BODY else BODY_DEADLINE
        try:
            async with asyncio.timeout(deadline):
                while self.has_more:
                    parts.append(await self._next())
                    if self.size > most:
                        raise TooLarge(f"The body of this call may have at most {most:,} bytes.")
        except TimeoutError:
            raise Outage("The body of this call took too long to arrive.") from None
        return b"".join(parts)

    async def discard(self) -> None:
        """A client reads no answer before it has sent all, and would only see a reset."""
        with suppress(TimeoutError, Outage):
            async with asyncio.timeout(LINGER):
                while self.has_more and self.size <= 3 * wire.MAX_BODY:
                    await self._next()

    async def _next(self) -> bytes:
        message = await self.receive()
        self.has_more = message.get("more_body", False)
        if message["type"] != "http.request":
            raise Outage("The body of this call was cut short.")
        part: bytes = message.get("body", b"")
        self.size += len(part)
        return part


def _head(scope: Scope) -> Scope:
    return {
        **scope,
        "headers": [each for each in scope["headers"] if each[0] == b"x-forwarded-for"],
    }


def _marking(scope: Scope, send: Send) -> Send:
    given = dict(scope["headers"]).get(wire.MARK.lower().encode(), b"")
    mark = wire.MARK.encode(), given if _MARK.fullmatch(given) else wire.UNMARKED.encode()

    async def send_marked(message: Message) -> None:
        if "headers" in message:
            message = {**message, "headers": [mark, *message["headers"]]}
        await send(message)

    return send_marked


def _credential(scope: Scope) -> str:
    if found := _BEARER.fullmatch(dict(scope["headers"]).get(b"authorization", b"")):
        return found[1].decode()
    # Not the end of its access: it has a credential, which something on the way has removed.
    raise Outage("The header Authorization did not arrive. A proxy must pass it on.")


async def _answer(answer: Answer, send: Send, status: int = 200) -> None:
    if not isinstance(answer, bytes):
        return await _stream(answer, send)
    own = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(answer))]
    await send({"type": "http.response.start", "status": status, "headers": _HEADERS + own})
    return await send({"type": "http.response.body", "body": answer})


async def _stream(parts: AsyncIterator[bytes], send: Send) -> None:
    part = await anext(parts, None)  # Until then, a failure can still be answered.
    headers = [*_HEADERS, (b"content-type", b"application/octet-stream")]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    # Left unfinished, it makes the server hang up. So half a file cannot pass for a whole one.
    with suppress(TickworkError, TimeoutError):
        while part is not None:
            async with asyncio.timeout(BODY_DEADLINE):  # The agent may be gone without a word.
                await send({"type": "http.response.body", "body": part, "more_body": True})
            part = await anext(parts, None)
        await send({"type": "http.response.body"})


async def _refuse(error: TickworkError, body: _Body, send: Send) -> None:
    status = next((status for kind, status in _STATUSES if isinstance(error, kind)), 400)
    kinds = [name for name, kind in wire.ERRORS.items() if isinstance(error, kind)]
    failure = wire.Failure("outage" if status == 429 else "".join(kinds[:1]), str(error))
    await body.discard()
    await _answer(wire.encode(failure), send, status)
