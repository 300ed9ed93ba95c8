"""Who may open a WebSocket: a member of its project, from one of the console's own pages."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from channels.consumer import get_handler_name  # type: ignore[import-untyped]
from channels.generic.websocket import AsyncWebsocketConsumer  # type: ignore[import-untyped]
from channels.routing import URLRouter  # type: ignore[import-untyped]
from channels.security.websocket import WebsocketDenier  # type: ignore[import-untyped]
from channels.sessions import CookieMiddleware  # type: ignore[import-untyped]
from django.conf import settings
from django.http.request import split_domain_port, validate_host
from django.urls import URLPattern, path, re_path

from tickwork.common.errors import Outage
from webui import policy
from webui.http.batches import Batches
from webui.http.handlers import Application, Message, Receive, Scope, Send
from webui.http.viewers import Viewer, are_allowed

logger = logging.getLogger(__name__)

TRY_AGAIN_LATER, SIGNED_OUT = 1013, 4401
CHECK_EVERY = 3.0

_checks = Batches(are_allowed, pause=0)
_deny: Any = WebsocketDenier.as_asgi()


async def next_tick(period: float) -> None:
    """All who wait with the same period wake together, so their queries make one batch."""
    await asyncio.sleep(period - time.monotonic() % period)


class Socket(AsyncWebsocketConsumer):  # type: ignore[misc]
    """A consumer whose queries run in threads that look after their own connections."""

    async def dispatch(self, message: Message) -> None:
        # Channels would go to another thread for each message, to close old connections.
        await getattr(self, get_handler_name(message))(message)


class SocketGuard:
    def __init__(self, routes: Sequence[URLPattern]) -> None:
        guarded = [
            path(prefix + str(route.pattern), _Admitted(route))  # type: ignore[arg-type]
            for route in routes
            for prefix in ("", "projects/<project>/")
        ]
        self._routed: Application = CookieMiddleware(URLRouter([*guarded, re_path("", _deny)]))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        application = self._routed if _is_same_origin(scope) else _deny
        try:
            await application(scope, receive, send)
        except Outage as error:
            logger.warning("Closed a WebSocket. %s", error)
            await send({"type": "websocket.close", "code": TRY_AGAIN_LATER})


class _Admitted:
    """A consumer that is reached, and stays open, only while the policy allows it."""

    def __init__(self, route: URLPattern) -> None:
        self._consumer: Application = route.callback
        self._needed = policy.PAGES[route.name or ""]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        session_key = scope["cookies"].get(settings.SESSION_COOKIE_NAME, "")
        viewer = Viewer(session_key, scope["url_route"]["kwargs"], self._needed)
        if not await _checks.submit(viewer):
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

        watch = asyncio.create_task(_close_when_refused(viewer, send_while_open))
        try:
            await self._consumer({**scope, "viewer": viewer}, receive, send_while_open)
        finally:
            watch.cancel()


async def _close_when_refused(viewer: Viewer, send: Send) -> None:
    while True:
        await next_tick(CHECK_EVERY)
        with suppress(Outage):  # Nothing can be read during one either.
            if not await _checks.submit(viewer):
                break
    await send({"type": "websocket.close", "code": SIGNED_OUT})


def _is_same_origin(scope: Scope) -> bool:
    """The check in Channels ignores the port, and passes anything where any host is allowed."""
    headers = dict(scope["headers"])
    host, origin = (headers.get(name, b"").decode("latin-1") for name in (b"host", b"origin"))
    own_origins = [f"http://{host}", f"https://{host}", *settings.CSRF_TRUSTED_ORIGINS]
    domain, _ = split_domain_port(host)
    return origin in own_origins and validate_host(domain, settings.ALLOWED_HOSTS)
