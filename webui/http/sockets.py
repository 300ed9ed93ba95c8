"""Who may open a WebSocket: a member of its project, from one of the console's own pages."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from asgiref.sync import ThreadSensitiveContext
from channels.db import database_sync_to_async  # type: ignore[import-untyped]
from channels.routing import URLRouter  # type: ignore[import-untyped]
from channels.security.websocket import WebsocketDenier  # type: ignore[import-untyped]
from channels.sessions import SessionMiddlewareStack  # type: ignore[import-untyped]
from django.conf import settings
from django.contrib import auth
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest
from django.http.request import split_domain_port, validate_host
from django.urls import URLPattern, path, re_path

from tickwork.common.errors import NotFound
from tickwork.core.db import database
from tickwork.core.models import Project
from webui import policy
from webui.http.credentials import actor_of
from webui.http.handlers import Application, Message, Receive, Scope, Send

logger = logging.getLogger(__name__)

TRY_AGAIN_LATER, SIGNED_OUT = 1013, 4401
CHECK_EVERY = 3.0

# However many sockets are open, they share one thread, and so one connection to the database.
in_shared_thread = partial(
    database_sync_to_async, thread_sensitive=False, executor=ThreadPoolExecutor(1, "sockets")
)
_deny: Any = WebsocketDenier.as_asgi()


class SocketGuard:
    def __init__(self, routes: Sequence[URLPattern]) -> None:
        guarded = [
            path(prefix + str(route.pattern), _Admitted(route))  # type: ignore[arg-type]
            for route in routes
            for prefix in ("", "projects/<project>/")
        ]
        self._with_user: Application = SessionMiddlewareStack(
            URLRouter([*guarded, re_path("", _deny)])
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        application = self._with_user if _is_same_origin(scope) else _deny
        try:
            # Else every socket would share one thread, and wait for the others' queries.
            async with ThreadSensitiveContext():
                await application(scope, receive, send)
        except database.OUTAGES as error:
            logger.warning("Closed a WebSocket. %s", database.explain(error))
            await send({"type": "websocket.close", "code": TRY_AGAIN_LATER})


class _Admitted:
    """A consumer that is reached, and stays open, only while the policy allows it."""

    def __init__(self, route: URLPattern) -> None:
        self._consumer: Application = route.callback
        self._needed = policy.PAGES[route.name or ""]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        find_project = partial(self._project_if_allowed, scope)
        if not (project := await database_sync_to_async(find_project)()):
            await _deny(scope, receive, send)
            return
        is_closed = False

        async def send_while_open(message: Message) -> None:
            nonlocal is_closed
            if not is_closed:
                is_closed = message["type"] == "websocket.close"
                try:
                    await send(message)
                except OSError:  # ASGI's way to say that the client has left.
                    is_closed = True

        watch = asyncio.create_task(_close_when_refused(find_project, send_while_open))
        try:
            access = {"project": project, "is_allowed": find_project}
            await self._consumer({**scope, **access}, receive, send_while_open)
        finally:
            watch.cancel()

    def _project_if_allowed(self, scope: Scope) -> Project | None:
        request = HttpRequest()
        request.session = SessionStore(scope["session"].session_key)  # As it is now.
        if not (actor := actor_of(auth.get_user(request))):
            return None
        try:
            project = policy.find_project(actor, scope["url_route"]["kwargs"])
        except NotFound:
            return None
        return project if actor.rank_in(project) >= self._needed else None


async def _close_when_refused(is_allowed: Callable[[], object], send: Send) -> None:
    while True:
        await asyncio.sleep(CHECK_EVERY)
        with suppress(*database.OUTAGES):  # Nothing can be read during one either.
            if not await in_shared_thread(is_allowed)():
                break
    await send({"type": "websocket.close", "code": SIGNED_OUT})


def _is_same_origin(scope: Scope) -> bool:
    """The check in Channels ignores the port, and passes anything where any host is allowed."""
    headers = dict(scope["headers"])
    host, origin = (headers.get(name, b"").decode("latin-1") for name in (b"host", b"origin"))
    own_origins = [f"http://{host}", f"https://{host}", *settings.CSRF_TRUSTED_ORIGINS]
    domain, _ = split_domain_port(host)
    return origin in own_origins and validate_host(domain, settings.ALLOWED_HOSTS)
