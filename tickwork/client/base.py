"""What every call of the client is made of."""

import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from typing import IO, TYPE_CHECKING, Any, Self
from urllib.parse import quote

from tickwork.client.destination import Destination
from tickwork.client.errors import ApiError, BadSetting, ClientError
from tickwork.client.retry import RetryBudget

if TYPE_CHECKING:
    from tickwork.client.transport import Call

PAGE_SIZE = 200
DEFAULT_PROJECT = "default"
NOT_FOUND = 404
UNAUTHORIZED = 401

Instant = datetime | str


class BaseClient:
    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        project: str | None = None,
        *,
        timeout: float = 60,
        retry_for: float = 30,
        on_retry: Callable[[ClientError], None] | None = None,
    ) -> None:
        """The defaults are TICKWORK_URL and TICKWORK_TOKEN, and then the local `tickwork up`.

        The project is by default TICKWORK_PROJECT, else the token's own, else `default`.
        `timeout` is the longest silence within a request, and `retry_for` how long a request is
        tried again, in seconds. `on_retry` is told of a request's first failure.
        """
        # httpx is slow to load, and commands that need no server import this module too.
        from tickwork.client.transport import Transport

        if project is None:
            project = os.environ.get("TICKWORK_PROJECT", "").strip() or None
        self.project = DEFAULT_PROJECT if project is None else project
        self._is_project_named = project is not None
        self._transport = Transport(Destination(url, token), timeout=timeout)
        self.retry_for = retry_for
        self._on_retry = on_retry

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def request(
        self,
        method: str,
        path: str,
        *,
        json: Any = None,
        content: bytes | IO[bytes] | None = None,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        repeatable: bool | None = None,
        on_progress: Callable[[int, int], None] | None = None,
        timeout: float | None = None,
    ) -> Any:
        """Call a route under /api/v1, and return its decoded JSON.

        A request that may have arrived is sent again only if it is `repeatable`, which by default
        a GET or a PUT is. A file as `content` is sent whole, and `on_progress` gets the bytes sent
        and their total. `timeout` lengthens the client's own.
        """
        from tickwork.client.transport import Call

        if repeatable is None:
            # Sent again, a PUT on a condition would be refused for its own change.
            is_conditional = any(name.lower().startswith("if-") for name in headers or {})
            repeatable = method.upper() in ("GET", "PUT") and not is_conditional
        call = Call(
            method=method,
            path=path,
            is_repeatable=repeatable,
            json=json,
            content=content,
            params=params or {},
            headers=headers or {},
            on_progress=on_progress,
            timeout=timeout,
        )
        return self._send(call)

    def download(
        self,
        path: str,
        into: IO[bytes],
        *,
        params: Mapping[str, Any] | None = None,
        on_progress: Callable[[int, int], None] | None = None,
    ) -> None:
        """Replace a seekable file's content with a route's answer, in flat memory."""
        from tickwork.client.transport import Call

        query = params or {}
        call = Call(method="GET", path=path, is_repeatable=True, params=query, into=into)
        self._send(replace(call, on_progress=on_progress))

    def _send(self, call: "Call") -> Any:
        budget = RetryBudget(self.retry_for, self._on_retry)
        try:
            return self._transport.fetch(call, budget)
        except ApiError as refusal:
            # A shard that the token's project has left does not know the token.
            may_be_misplaced = refusal.status in (NOT_FOUND, UNAUTHORIZED)
            if not (may_be_misplaced and (moved := self._in_own_project(call.path))):
                raise
        return self._transport.fetch(replace(call, path=moved), budget)

    def _in_own_project(self, path: str) -> str | None:
        """The path in the token's own project, if none was named and `default` is closed to it.

        Asked only after a refusal, so that most clients never pay a request for it.
        """
        assumed = route("projects", DEFAULT_PROJECT) + "/"
        if self._is_project_named or not path.startswith(assumed):
            return None
        if self.project == DEFAULT_PROJECT:
            seen = [project["name"] for project in self.paged("/projects", limit=2)]
            if len(seen) != 1 or seen == [DEFAULT_PROJECT]:
                return None
            self.project = seen[0]
        return f"{self.in_project()}/{path.removeprefix(assumed)}"

    def paged(
        self,
        path: str,
        params: Mapping[str, Any] | None = None,
        *,
        limit: int | None = None,
        cursor: str | None = None,
        page_size: int = PAGE_SIZE,
    ) -> Iterator[Any]:
        """The items of a list, or its first `limit`. Each page is fetched when it is needed."""
        left = limit
        while left is None or left > 0:
            size = min(left or page_size, page_size)
            query = {**(params or {}), "limit": size, "cursor": cursor}
            page = self.request("GET", path, params=query)
            yield from page["items"]
            if not (cursor := page["next"]):
                return
            if left is not None:
                left -= len(page["items"])

    def in_project(self, *parts: str) -> str:
        """A path under the client's project, for `request` and `paged`."""
        return route("projects", self.project, *parts)

    def _queue(self, path: str, body: Mapping[str, Any], key: str | None) -> Any:
        headers = {"Idempotency-Key": str(uuid.uuid4()) if key is None else _checked_key(key)}
        return self.request("POST", path, json=body, headers=headers, repeatable=True)

    def _set(self, path: str, body: Mapping[str, Any] | None = None) -> Any:
        """A POST that is idempotent, so it may be retried."""
        return self.request("POST", path, json=body, repeatable=True)


def route(*parts: str) -> str:
    """A path in which no name can lead to another route."""
    for part in parts:
        # The server decodes %2F before it picks the route, so quoting is not enough.
        if part in ("", ".", "..") or "/" in part or not part.isprintable():
            raise BadSetting(f"{part!r} is not a name.")
    return "".join(f"/{quote(part)}" for part in parts)


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def listed(names: Iterable[str]) -> list[str]:
    """A single string is one name, not a sequence of characters."""
    return [names] if isinstance(names, str) else list(names)


def _checked_key(key: str) -> str:
    if not (key and key.isascii() and key.isprintable() and key == key.strip()):
        raise BadSetting("An idempotency key is printable ASCII, with no space at either end.")
    return key
