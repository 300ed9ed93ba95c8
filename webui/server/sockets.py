"""Who may open a WebSocket: a signed-in user, from one of the console's own pages."""

import logging
from collections.abc import Sequence
from typing import Any

from asgiref.sync import ThreadSensitiveContext
from channels.auth import AuthMiddlewareStack  # type: ignore[import-untyped]
from channels.routing import URLRouter  # type: ignore[import-untyped]
from channels.security.websocket import WebsocketDenier  # type: ignore[import-untyped]
from django.conf import settings
from django.http.request import split_domain_port, validate_host
from django.urls import re_path

from tickwork.core import database
from webui.server.calls import Application, Receive, Scope, Send

logger = logging.getLogger(__name__)

TRY_AGAIN_LATER = 1013


class SocketGuard:
    def __init__(self, routes: Sequence[Any]) -> None:
        self._deny: Any = WebsocketDenier.as_asgi()
        self._router: Application = URLRouter([*routes, re_path("", self._deny)])
        self._with_user: Application = AuthMiddlewareStack(self._if_signed_in)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        application = self._with_user if _is_same_origin(scope) else self._deny
        try:
            # Else every socket would share one thread, and wait for the others' queries.
            async with ThreadSensitiveContext():
                await application(scope, receive, send)
        except database.OUTAGES as error:
            logger.warning("Closed a WebSocket. %s", database.explain(error))
            await send({"type": "websocket.close", "code": TRY_AGAIN_LATER})

    async def _if_signed_in(self, scope: Scope, receive: Receive, send: Send) -> None:
        application = self._router if scope["user"].is_authenticated else self._deny
        await application(scope, receive, send)


def _is_same_origin(scope: Scope) -> bool:
    """The check in Channels ignores the port, and passes anything where any host is allowed."""
    headers = dict(scope["headers"])
    host, origin = (headers.get(name, b"").decode("latin-1") for name in (b"host", b"origin"))
    own_origins = [f"http://{host}", f"https://{host}", *settings.CSRF_TRUSTED_ORIGINS]
    domain, _ = split_domain_port(host)
    return origin in own_origins and validate_host(domain, settings.ALLOWED_HOSTS)
