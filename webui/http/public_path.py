"""Serving under the path of `TICKWORK_PUBLIC_URL`.

The path is taken off as a request comes in, so routes know nothing of it. A request without it is
served too, as probes and local commands ask a node directly. Whatever goes out has it: from
`reverse`, from `request.path`, or from `of`.
"""

import re
from urllib.parse import unquote, urlsplit

from django.conf import settings

from webui.http.handlers import Application, Receive, Scope, Send


def of(path: str) -> str:
    """For a path from the installation's top, where `reverse` would start from a project's."""
    return f"{settings.TICKWORK_PUBLIC_PATH}{path}"


def contains(url: str) -> bool:
    """Whether a URL on this host is the installation's, and not that of a program beside it."""
    if not settings.TICKWORK_PUBLIC_PATH:
        return True
    path = urlsplit(url).path
    return path.startswith(of("/")) and ".." not in re.split(r"[/\\]", unquote(path).strip())


def taken_off(application: Application) -> Application:
    if not (prefix := settings.TICKWORK_PUBLIC_PATH):
        return application
    bare, top, length = prefix.encode(), of("/").encode(), len(prefix)

    async def under_the_path(scope: Scope, receive: Receive, send: Send) -> None:
        if (raw := scope["raw_path"]).startswith(top):
            scope = {**scope, "path": scope["path"][length:], "raw_path": raw[length:]}
        elif raw == bare and scope["type"] == "http":  # A browser sends no cookie there.
            return await _redirect(b"?".join(filter(None, [top, scope["query_string"]])), send)
        return await application(scope, receive, send)

    return under_the_path


async def _redirect(location: bytes, send: Send) -> None:
    headers = [(b"location", location), (b"content-length", b"0")]
    await send({"type": "http.response.start", "status": 308, "headers": headers})
    await send({"type": "http.response.body"})
