"""A log line for each request that may change something, and at `debug` for the others."""

import logging
import re
import time
from contextlib import suppress
from typing import Any

from django.urls import Resolver404, resolve

from tickwork.core.activity import logger
from webui.server.calls import Application, Receive, Scope, Send

_RUN = re.compile(r"/runs/(\d{1,19})(?:[/?]|$)")


def logged(application: Application) -> Application:
    async def logging_application(scope: Scope, receive: Receive, send: Send) -> None:
        level = logging.DEBUG if scope.get("method") in ("GET", "HEAD") else logging.INFO
        if scope["type"] != "http" or not logger.isEnabledFor(level):
            return await application(scope, receive, send)
        began = time.monotonic()

        async def send_and_log(message: Any) -> None:
            if message["type"] == "http.response.start":
                fields = {**_fields(scope, message), "seconds": round(time.monotonic() - began, 3)}
                logger.log(level, "Request answered", extra=fields)
            await send(message)

        return await application(scope, receive, send_and_log)

    return logging_application


def _fields(scope: Scope, answer: Any) -> dict[str, object]:
    """The route's pattern stands for the path, which may hold the secret of a link."""
    headers = {name.lower(): value for name, value in answer.get("headers", ())}
    fields: dict[str, object] = {}
    # A run that the request has made is named by the answer.
    for place in (headers.get(b"location", b"").decode("latin-1"), scope["path"]):
        if run := _RUN.search(place):
            fields["run"] = int(run[1])
    fields["method"] = scope["method"]
    with suppress(Resolver404):
        match = resolve(scope["path"])
        fields |= {"route": f"/{match.route}", "project": match.kwargs.get("project")}
    return {**fields, "status": answer["status"]}
