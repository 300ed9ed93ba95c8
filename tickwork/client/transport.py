"""Sending a request, and sending it again when that cannot do a thing twice."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import IO, Any

import httpx

from tickwork.client.destination import Destination
from tickwork.client.errors import ApiError, BadSetting, ClientError, Unreachable
from tickwork.client.patience import Patience, retry_after

TOO_MANY_REQUESTS = 429
OUTAGES = (502, 503, 504)
UPLOAD_BLOCK = 256 * 1024
CONNECT_TIMEOUT = 5
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_IN_DOUBT = "The request may have been carried out: check before you repeat it."


@dataclass(frozen=True, kw_only=True)
class Call:
    method: str
    path: str
    is_repeatable: bool
    json: Any = None
    content: bytes | IO[bytes] | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    on_progress: Callable[[int, int], None] | None = None


class _Setback(Exception):
    """A failure that may pass."""

    def __init__(self, error: ClientError, *, may_have_acted: bool, delay: float = 0) -> None:
        self.error = error
        self.may_have_acted = may_have_acted
        self.delay = delay


class Transport:
    def __init__(self, destination: Destination, *, timeout: float, retry_for: float) -> None:
        self._destination = destination
        self._retry_for = retry_for
        self._has_found_server = False
        self._http = httpx.Client(
            timeout=httpx.Timeout(timeout, connect=min(timeout, CONNECT_TIMEOUT)),
            # HTTP_PROXY would take the local token to another machine.
            trust_env=not destination.is_local,
        )

    def close(self) -> None:
        self._http.close()

    def fetch(self, call: Call) -> Any:
        """The answer, decoded from JSON; None if it is empty."""
        patience = Patience(self._retry_for)
        while True:
            try:
                with closing(self._open(call)) as response:
                    return _decode(response)
            except _Setback as setback:
                _recover(setback, call, patience)

    def stream(self, call: Call) -> Iterator[bytes]:
        """The body of an answer that only ever grows. After a break, it goes on where it was."""
        patience, given = Patience(self._retry_for), 0
        while True:
            try:
                with closing(self._open(call)) as response:
                    seen = 0
                    for block in _blocks(response):
                        fresh, seen = block[max(0, given - seen) :], seen + len(block)
                        if fresh:
                            yield fresh
                            patience, given = Patience(self._retry_for), seen
                return
            except _Setback as setback:
                _recover(setback, call, patience)

    def _open(self, call: Call) -> httpx.Response:
        request = self._build(call)
        try:
            response = self._http.send(request, stream=True)
        except httpx.RequestError as error:
            raise _lost(request, error) from error
        if response.is_success:
            return response
        with closing(response):
            refusal = _refusal(response)
        if (status := response.status_code) != TOO_MANY_REQUESTS and status not in OUTAGES:
            raise refusal
        # A 503 can follow a commit whose answer was lost.
        delay = retry_after(response.headers.get("Retry-After", ""))
        raise _Setback(refusal, may_have_acted=status in OUTAGES, delay=delay)

    def _build(self, call: Call) -> httpx.Request:
        try:
            server = self._destination.find()
        except Unreachable as error:
            if not self._has_found_server:
                raise
            raise _Setback(error, may_have_acted=False) from None  # It may be restarting.
        self._has_found_server = True
        headers = {**call.headers, "Authorization": f"Bearer {server.token}"}
        content: bytes | Iterator[bytes] | None
        if call.content is None or isinstance(call.content, bytes):
            content = call.content
        else:
            size = call.content.seek(0, 2)
            headers["Content-Length"] = str(size)
            content = _upload(call.content, size, call.on_progress)
        params = {name: value for name, value in call.params.items() if value is not None}
        url = f"{server.url}/api/v1/{call.path.lstrip('/')}"
        try:
            return self._http.build_request(
                call.method,
                url,
                json=call.json,
                content=content,
                params=params or None,
                headers=headers,
            )
        except (httpx.InvalidURL, ValueError) as error:
            raise BadSetting(f"Cannot send this request: {error}") from None


def _recover(setback: _Setback, call: Call, patience: Patience) -> None:
    """Wait for another try, or raise the error."""
    error = setback.error
    if setback.may_have_acted and not call.is_repeatable:
        if isinstance(error, ApiError):
            raise ApiError(error.status, f"{error} {_IN_DOUBT}") from None
        raise Unreachable(f"{error} {_IN_DOUBT}") from None
    if not patience.wait(setback.delay):
        raise error from None


def _upload(
    file: IO[bytes], size: int, on_progress: Callable[[int, int], None] | None
) -> Iterator[bytes]:
    sent = file.seek(0)
    while block := file.read(UPLOAD_BLOCK):
        if (sent := sent + len(block)) > size or (sent == size and file.read(1)):
            raise ClientError("The file grew while it was sent. Nothing was stored.")
        yield block
        if on_progress:
            on_progress(sent, size)
    if sent < size:
        raise ClientError("The file shrank while it was sent. Nothing was stored.")


def _blocks(response: httpx.Response) -> Iterator[bytes]:
    try:
        yield from response.iter_bytes()
    except httpx.RequestError as error:
        raise _lost(response.request, error) from error


def _decode(response: httpx.Response) -> Any:
    try:
        return response.json() if response.read() else None
    except httpx.RequestError as error:
        raise _lost(response.request, error) from error
    except ValueError:
        raise Unreachable(
            f"{_origin(response.request)} did not answer in JSON. Is TICKWORK_URL right?"
        ) from None


def _lost(request: httpx.Request, error: httpx.RequestError) -> _Setback | Unreachable:
    why = str(error).rstrip(".") or type(error).__name__
    failure = Unreachable(f"No answer from {_origin(request)}: {why}.")
    if "CERTIFICATE_VERIFY_FAILED" in why:
        return Unreachable(f"{failure} Name a private authority's certificate in SSL_CERT_FILE.")
    return _Setback(failure, may_have_acted=not isinstance(error, _NOT_SENT))


def _refusal(response: httpx.Response) -> ApiError:
    status = response.status_code
    try:
        response.read()
        document = response.json()
        problems = {str(each["field"]): str(each["message"]) for each in document["errors"]}
        return ApiError(status, str(document["detail"]), problems)
    except (httpx.RequestError, ValueError, KeyError, TypeError):
        pass  # A proxy's own page, or another program's.
    message = f"{_origin(response.request)} answered {status} {response.reason_phrase}."
    if response.has_redirect_location:
        message += f" It points to {response.headers['Location']}: correct TICKWORK_URL."
    return ApiError(status, message)


def _origin(request: httpx.Request) -> str:
    return f"{request.url.scheme}://{request.url.netloc.decode()}"
