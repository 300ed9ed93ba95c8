"""A log line for each request that may change something, and at `debug` for the others.

Agents' calls and pings get none: a fleet makes hundreds a second.
"""

import logging
import re
import time
from contextlib import suppress
from typing import Any

from django.urls import Resolver404, resolve

from tickwork import wire
from tickwork.common.activity import logger
from webui.http import ping_urls
from webui.http.handlers import Application, Receive, Scope, Send

_UNLOGGED = wire.PREFIX, ping_urls.PREFIX
_RUN_IN_PATH = re.compile(r"/runs/([0-9]{1,19})(?:[/?]|$)")
_RUN_IN_BODY = re.compile(rb'{"id": ?([0-9]+)')


def logged(application: Application) -> Application:
    async def logging_application(scope: Scope, receive: Receive, send: Send) -> None:
        level = logging.DEBUG if scope.get("method") in ("GET", "HEAD") else logging.INFO
        is_logged = scope["type"] == "http" and not scope["path"].startswith(_UNLOGGED)
        if not (is_logged and logger.isEnabledFor(level)):
            return await application(scope, receive, send)
        began = time.monotonic()
        head = None

        async def send_and_log(message: Any) -> None:
            nonlocal head
            if head:
                fields = _fields(scope, head, message.get("body", b""))
                fields["seconds"] = round(time.monotonic() - began, 3)
                logger.log(level, "Request answered", extra=fields)
            head = message if message["type"] == "http.response.start" else None
            await send(message)

        return await application(scope, receive, send_and_log)

    return logging_application


def _fields(scope: Scope, head: Any, body: bytes) -> dict[str, object]:
    """The route's pattern stands for the path, which may hold the secret of a link."""
    fields = {"run": _run_id(scope["path"], head, body), "method": scope["method"]}
    with suppress(Resolver404):
        match = resolve(scope["path"])
        fields |= {"route": f"/{match.route}", "project": match.kwargs.get("project")}
    return {**fields, "status": head["status"]}


def _run_id(path: str, head: Any, body: bytes) -> int | None:
    """The run that the path names, or else the new one that the answer leads to or describes."""
    headers = {name.lower(): value for name, value in head.get("headers", ())}
    found = (
        _RUN_IN_PATH.search(path)
        or _RUN_IN_PATH.search(headers.get(b"location", b"").decode("latin-1"))
        or (path.endswith("/runs") and _RUN_IN_BODY.match(body))
    )
    return int(found[1]) if found else None
