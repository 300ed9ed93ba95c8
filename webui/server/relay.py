"""Relaying an API request to another shard, and passing its answer on as it arrives."""

import logging
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import aclosing
from functools import cache
from http import HTTPStatus
from urllib.parse import urlsplit

import httpx
from django.http import HttpResponse

from tickwork.core.models import Forward
from webui.http import shard_routing
from webui.http.handlers import Scope, Send
from webui.http.problems import problem, unauthorized
from webui.server import hooks
from webui.server.failures import HOOKS, RETRY_AFTER

logger = logging.getLogger(__name__)

Headers = list[tuple[bytes, bytes]]
Body = bytes | AsyncIterator[bytes]

CONNECT_DEADLINE = 5
LONGEST_SILENCE = 30
MOST_AT_ONCE = 200
NO_ANSWER = "This has moved to another installation, which does not answer. Try again in a moment."

_DEADLINES = httpx.Timeout(LONGEST_SILENCE, connect=CONNECT_DEADLINE, pool=CONNECT_DEADLINE)
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_OF_ONE_HOP = {
    *(b"connection", b"keep-alive", b"transfer-encoding", b"te", b"trailer", b"upgrade"),
    *(b"host", b"expect", b"date", b"server", b"cookie", b"set-cookie", b"proxy-authorization"),
}


async def relay(scope: Scope, body: Body, send: Send, forwards: Sequence[Forward]) -> None:
    """The first of them that knows the token answers. A body that streams can go to one only."""
    failure = hooks.unproven() if scope["path"].startswith(HOOKS) else unauthorized()
    headers = _onward_headers(scope, forwards)
    for forward in forwards:
        try:
            answer = await _transport().handle_async_request(
                _request(scope, forward, headers, body)
            )
        except httpx.TransportError as error:
            failure = _no_answer(forward, error)
            if scope["method"] == "GET" or isinstance(error, _NEVER_SENT):
                continue
            break  # It may have been carried out, and the next shard may lead to the same one.
        async with aclosing(answer):
            if answer.status_code != HTTPStatus.UNAUTHORIZED:
                return await _pass_on(answer, forward, send)
    return await send_whole(failure, send)


async def send_whole(response: HttpResponse, send: Send) -> None:
    response["Content-Length"] = len(response.content)
    response["X-Content-Type-Options"] = "nosniff"
    headers = [(name.encode(), value.encode()) for name, value in response.items()]
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": response.content})


@cache
def _transport() -> httpx.AsyncHTTPTransport:
    """Unlike a client, it keeps no cookie, follows no redirect and ignores HTTP_PROXY."""
    # A connection that was kept may just have been closed, and a POST cannot be tried again.
    limits = httpx.Limits(max_connections=MOST_AT_ONCE, max_keepalive_connections=0)
    return httpx.AsyncHTTPTransport(limits=limits)


def _request(scope: Scope, forward: Forward, headers: Headers, body: Body) -> httpx.Request:
    # As it came: httpx would resolve a `..` in it, and so reach another route.
    target = (urlsplit(forward.url).path + shard_routing.target_at(scope, forward.shard)).encode()
    extensions = {"target": target, "timeout": _DEADLINES.as_dict()}
    return httpx.Request(
        scope["method"], forward.url, headers=headers, content=body, extensions=extensions
    )


def _onward_headers(scope: Scope, forwards: Sequence[Forward]) -> Headers:
    headers = _end_to_end(scope["headers"])
    asked = [shard_routing.own_number(), *(forward.shard for forward in forwards)]
    headers.append((shard_routing.ASKED, ",".join(map(str, asked)).encode()))
    if client := scope.get("client"):
        headers.append((b"x-forwarded-for", client[0].encode()))
    return headers


def _end_to_end(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    return [(name.lower(), value) for name, value in headers if name.lower() not in _OF_ONE_HOP]


async def _pass_on(answer: httpx.Response, forward: Forward, send: Send) -> None:
    headers = _end_to_end(answer.headers.raw)
    await send({"type": "http.response.start", "status": answer.status_code, "headers": headers})
    try:
        async for part in answer.aiter_raw():
            await send({"type": "http.response.body", "body": part, "more_body": True})
    except httpx.TransportError as error:
        # Left unfinished, it makes the server hang up. So half a log cannot pass for a whole one.
        _report(forward, error)
    else:
        await send({"type": "http.response.body"})


def _no_answer(forward: Forward, error: httpx.TransportError) -> HttpResponse:
    _report(forward, error)
    response = problem(504 if isinstance(error, httpx.TimeoutException) else 502, NO_ANSWER)
    response["Retry-After"] = RETRY_AFTER
    return response


def _report(forward: Forward, error: httpx.TransportError) -> None:
    why = str(error) or type(error).__name__
    logger.warning(
        "Could not relay a request to shard %d at %s: %s", forward.shard, forward.url, why
    )
