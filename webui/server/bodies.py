"""Limits on request bodies.

Django stores a whole body before any view or middleware sees the request, so size and sender
are checked here, in front of it.
"""

import asyncio
import codecs
import io
import re
from contextlib import suppress
from dataclasses import dataclass

from asgiref.sync import ThreadSensitiveContext
from channels.db import database_sync_to_async  # type: ignore[import-untyped]
from django.conf import settings
from django.contrib import auth
from django.contrib.sessions.backends.db import SessionStore
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, HttpResponse
from django.urls import resolve
from django.utils.http import parse_header_parameters

from tickwork.bundles import rules
from tickwork.common.errors import Forbidden, NotFound
from tickwork.core.accounts.actors import Actor
from tickwork.core.db.database import OUTAGES
from tickwork.core.definitions import scripts
from webui import policy
from webui.api.tokens import route_of
from webui.http.credentials import BearerToken, actor_of
from webui.http.handlers import Application, Message, Receive, Scope, Send
from webui.http.problems import problem, unauthorized
from webui.server import hooks
from webui.server.failures import HOOKS, answer_to_full_disk, is_for_api, refusal, unavailable

LINGER = 10
UNKNOWN_CHARSET = "Content-Type names an unknown character set. Use UTF-8."


@dataclass(frozen=True)
class BodyLimit:
    size: int
    message: str


# Room for the largest definition with every character escaped, and less than Django keeps in
# memory, so that such a body never reaches the disk.
ORDINARY = BodyLimit(2 * 1024 * 1024, "The body of this request may have at most 2 MB.")
SCRIPT = BodyLimit(scripts.MAX_BYTES, scripts.TOO_LARGE)
FORM_WITH_SCRIPT = BodyLimit(SCRIPT.size + ORDINARY.size, scripts.TOO_LARGE)
BUNDLE = BodyLimit(rules.MAX_ARCHIVE_BYTES, rules.TOO_LARGE)

_UPLOADS = {
    re.compile(r"PUT /api/v1/projects/[^/]+/bundles/[^/]+"): BUNDLE,
    re.compile(r"POST /api/v1/projects/[^/]+/bundle-uploads"): BUNDLE,
    re.compile(r"POST (/projects/[^/]+)?/bundles(/[^/]+)?"): BUNDLE,
    re.compile(r"PUT /api/v1/projects/[^/]+/scripts/[^/]+"): SCRIPT,
    re.compile(r"POST /api/v1/projects/[^/]+/uploads"): SCRIPT,
    re.compile(r"POST (/projects/[^/]+)?/(scripts|tasks/new|tasks/[^/]+/edit)"): FORM_WITH_SCRIPT,
}


class _Refused(Exception):
    def __init__(self, response: HttpResponse) -> None:
        self.response = response


class BodyGuard:
    def __init__(self, application: Application) -> None:
        self._application = application

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body = _Body(scope, receive)
        try:
            _require_readable_type(scope)
            await body.admit(body.declared_size)
            await self._application(scope, body.receive, send)
        except _Refused as refused:
            await _answer_early(refused.response, body, send)
        except OSError as error:
            if not (answer := answer_to_full_disk(head_of(scope), error)):
                raise
            await _answer_early(answer, body, send)


class _Body:
    def __init__(self, scope: Scope, receive: Receive) -> None:
        self._scope = scope
        self._receive = receive
        self._received = 0
        self._allowed = ORDINARY.size
        self._has_more = True
        # The server has refused a Content-Length that is not a number.
        self.declared_size = int(dict(scope["headers"]).get(b"content-length", 0))

    async def receive(self) -> Message:
        message = await self._next()
        self._received += len(message.get("body", b""))
        await self.admit(self._received)
        return message

    async def admit(self, size: int) -> None:
        """Raise `_Refused` unless this sender may send so many bytes to this route."""
        if size <= self._allowed:
            return
        head = head_of(self._scope)
        limit = _limit_of(head)
        if size > limit.size:
            if head.path_info.startswith(HOOKS):
                await hooks.note_too_large(head, limit.message)
            raise _Refused(refusal(head, 413, "body", limit.message))
        async with ThreadSensitiveContext():
            await database_sync_to_async(_require_permission)(head)
        self._allowed = limit.size

    async def discard_rest(self) -> None:
        while self._has_more:
            await self._next()

    async def _next(self) -> Message:
        message = await self._receive()
        self._has_more = message.get("more_body", False)
        return message


def head_of(scope: Scope) -> HttpRequest:
    """The request's method, path and credentials."""
    headers = [header for header in scope["headers"] if header[0] in (b"authorization", b"cookie")]
    return ASGIRequest({**scope, "headers": headers, "query_string": b""}, io.BytesIO())


def _require_readable_type(scope: Scope) -> None:
    """Django fails on a character set that is not one, before any of our handlers can answer."""
    content_type = b",".join(value for name, value in scope["headers"] if name == b"content-type")
    try:
        _, parameters = parse_header_parameters(content_type.decode("latin-1"))
        if _is_codec(charset := parameters.get("charset", "")):
            b"\xff".decode(charset, errors="replace")
    except (ValueError, LookupError):
        raise _Refused(refusal(head_of(scope), 400, "Content-Type", UNKNOWN_CHARSET)) from None


def _is_codec(name: str) -> bool:
    """Django ignores other names, such as the `binary` that file(1) gives."""
    try:
        return bool(codecs.lookup(name))
    except LookupError:
        return False


def _limit_of(head: HttpRequest) -> BodyLimit:
    line = f"{head.method} {head.path_info}"
    return next((limit for route, limit in _UPLOADS.items() if route.fullmatch(line)), ORDINARY)


def _require_permission(head: HttpRequest) -> None:
    """The view asks the policy again, and about the body too."""
    match, method = resolve(head.path_info), head.method or ""
    try:
        actor = _sender_of(head)
        project = policy.find_project(actor, match.kwargs)
        if is_for_api(head):
            route = route_of(method, match.route)
            if actor.tasks:
                policy.require_within_tasks(actor.tasks, project.pk, route, policy.Mentions)
            needed = policy.ROUTES[route]
        else:
            needed = policy.rank_for_page(method, match.url_name or "")
        policy.require(actor.rank_in(project), needed)
    except (Forbidden, NotFound) as error:
        status, why = 403 if isinstance(error, Forbidden) else 404, str(error)
        answer = problem(status, why) if is_for_api(head) else refusal(head, status, "Cookie", why)
        raise _Refused(answer) from None
    except OUTAGES:
        raise _Refused(unavailable(head)) from None


def _sender_of(head: HttpRequest) -> Actor:
    if is_for_api(head):
        if not (token := BearerToken()(head)):
            raise _Refused(unauthorized())
        return Actor.of_token(token)
    head.session = SessionStore(head.COOKIES.get(settings.SESSION_COOKIE_NAME))
    if not (actor := actor_of(auth.get_user(head))):
        raise _Refused(refusal(head, 403, "Cookie", "Sign in, then upload the file again."))
    return actor


async def _answer_early(response: HttpResponse, body: _Body, send: Send) -> None:
    response["Content-Length"] = len(response.content)
    response["X-Content-Type-Options"] = "nosniff"
    response["Connection"] = "close"
    headers = [(name.encode(), value.encode()) for name, value in response.items()]
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": response.content, "more_body": True})
    # Many clients read nothing until they have sent everything. Closing on them now would reset
    # the connection, and they would never see the answer.
    with suppress(TimeoutError):
        async with asyncio.timeout(LINGER):
            await body.discard_rest()
    await send({"type": "http.response.body"})
