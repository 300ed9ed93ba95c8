"""What every call of the client is made of."""

from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any, Self
from urllib.parse import quote

from tickwork.client.destination import Destination
from tickwork.client.errors import BadSetting, ClientError
from tickwork.client.patience import Patience

PAGE_SIZE = 200


class BaseClient:
    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        project: str = "default",
        *,
        timeout: float = 60,
        retry_for: float = 30,
        on_retry: Callable[[ClientError], None] | None = None,
    ) -> None:
        """The defaults are TICKWORK_URL and TICKWORK_TOKEN, and then the local `tickwork up`.

        `timeout` is the longest silence within a request, and `retry_for` how long a request is
        tried again, in seconds. `on_retry` is told of a request's first failure.
        """
        # httpx is slow to load, and commands that need no server import this module too.
        from tickwork.client.transport import Transport

        self.project = project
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
    ) -> Any:
        """Call a route under /api/v1, and return its decoded JSON.

        A request that may have arrived is sent again only if it is `repeatable`, which by default
        a GET or a PUT is. A file as `content` is sent whole, and `on_progress` gets the bytes sent
        and their total.
        """
        from tickwork.client.transport import Call

        if repeatable is None:
            # Sent again, a PUT on a condition would be refused for its own change.
            is_conditional = "if-match" in map(str.lower, headers or {})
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
        )
        return self._transport.fetch(call, Patience(self.retry_for, self._on_retry))

    def paged(
        self, path: str, params: Mapping[str, Any] | None = None, *, limit: int | None = None
    ) -> Iterator[Any]:
        """The items of a list, or its first `limit`. Each page is fetched when it is needed."""
        cursor, left = None, limit
        while left is None or left > 0:
            size = min(left or PAGE_SIZE, PAGE_SIZE)
            query = {**(params or {}), "limit": size, "cursor": cursor}
            page = self.request("GET", path, params=query)
            yield from page["items"]
            if not (cursor := page["next"]):
                return
            if left is not None:
                left -= len(page["items"])

    def _in_project(self, *parts: str) -> str:
        return route("projects", self.project, *parts)


def route(*parts: str) -> str:
    """A path in which no name can lead to another route."""
    for part in parts:
        # The server decodes %2F before it picks the route, so quoting is not enough.
        if part in ("", ".", "..") or "/" in part or not part.isprintable():
            raise BadSetting(f"{part!r} is not a name.")
    return "".join(f"/{quote(part)}" for part in parts)
