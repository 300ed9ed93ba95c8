"""Sending a request, and sending it again when that cannot do a thing twice."""

import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import IO, Any

import httpx

from tickwork.client.destination import Destination
from tickwork.client.errors import ApiError, BadSetting, ClientError, Unreachable
from tickwork.client.retry import RetryBudget, retry_after
from tickwork.common import json_numbers

TOO_MANY_REQUESTS = 429
OUTAGES = (502, 503, 504)
UPLOAD_BLOCK = 256 * 1024
CONNECT_TIMEOUT = 5
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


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
    into: IO[bytes] | None = None  # Where the answer goes, if it is not JSON.
    timeout: float | None = None  # In place of the client's, if that is shorter.


class _TransientError(Exception):
    """A failure after which another try may succeed."""

    def __init__(self, error: ClientError, *, may_have_acted: bool, delay: float = 0) -> None:
        self.error = error
        self.may_have_acted = may_have_acted
        self.delay = delay


class Transport:
    def __init__(self, destination: Destination, *, timeout: float) -> None:
        self._destination = destination
        self._has_found_server = False
        self._http = httpx.Client(
            # The local `up` speaks plain HTTP. An empty context trusts nobody, and loads at once.
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if destination.is_local else True,
            timeout=httpx.Timeout(timeout, connect=min(timeout, CONNECT_TIMEOUT)),
            # HTTP_PROXY would take the local token to another machine.
            trust_env=not destination.is_local,
        )

    def close(self) -> None:
        self._http.close()

    def fetch(self, call: Call, budget: RetryBudget) -> Any:
        """The answer, decoded from JSON; None if it is empty."""
        is_in_doubt = False
        while True:
            try:
                with closing(self._open(call)) as response:
                    return _decode(response) if call.into is None else _save(response, call)
            except _TransientError as failure:
                is_in_doubt |= failure.may_have_acted and call.method.upper() != "GET"
                may_repeat = call.is_repeatable or not failure.may_have_acted
                if not (may_repeat and budget.wait(failure.error, failure.delay)):
                    raise (_doubtful(failure.error) if is_in_doubt else failure.error) from None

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
        raise _TransientError(refusal, may_have_acted=status in OUTAGES, delay=delay)

    def _build(self, call: Call) -> httpx.Request:
        try:
            server = self._destination.find()
        except Unreachable as error:
            if not self._has_found_server:
                raise
            raise _TransientError(error, may_have_acted=False) from None  # It may be restarting.
        self._has_found_server = True
        headers = {**call.headers, "Authorization": f"Bearer {server.token}"}
        content: bytes | Iterator[bytes] | None
        if call.json is not None:
            headers["Content-Type"] = "application/json"
            content = json_numbers.dumps(call.json, _plain).encode()
        elif call.content is None or isinstance(call.content, bytes):
            content = call.content
        else:
            size = call.content.seek(0, 2)
            headers["Content-Length"] = str(size)
            content = _upload(call.content, size, call.on_progress)
        params = {
            name: _plain(value) if isinstance(value, date) else value
            for name, value in call.params.items()
            if value is not None
        }
        url = f"{server.url}/api/v1/{call.path.lstrip('/')}"
        try:
            return self._http.build_request(
                call.method,
                url,
                content=content,
                params=params or None,
                headers=headers,
                timeout=self._timeout_of(call),
            )
        except (httpx.InvalidURL, ValueError) as error:
            raise BadSetting(f"Cannot send this request: {error}") from None

    def _timeout_of(self, call: Call) -> httpx.Timeout:
        usual = self._http.timeout
        if call.timeout is None or usual.read is None or call.timeout < usual.read:
            return usual
        return httpx.Timeout(call.timeout, connect=usual.connect)


def _doubtful(error: ClientError) -> ClientError:
    message = f"{error} The request may have been carried out: check before you repeat it."
    return ApiError(error.status, message) if isinstance(error, ApiError) else Unreachable(message)


def _plain(value: object) -> Any:
    """What JSON has no type for."""
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Mapping):
        return dict(value)
    raise BadSetting(f"Cannot send a {type(value).__name__} as JSON.")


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


def _decode(response: httpx.Response) -> Any:
    try:
        return response.json() if response.read() else None
    except httpx.RequestError as error:
        raise _lost(response.request, error) from error
    except ValueError:
        raise Unreachable(
            f"{_server(response.request)} did not answer in JSON. Is TICKWORK_URL right?"
        ) from None


def _save(response: httpx.Response, call: Call) -> None:
    assert call.into is not None
    call.into.seek(0)
    call.into.truncate()  # What an earlier try left.
    size = int(response.headers.get("Content-Length", 0))
    try:
        for block in response.iter_bytes():
            call.into.write(block)
            if call.on_progress and size:
                call.on_progress(response.num_bytes_downloaded, size)
    except httpx.RequestError as error:
        raise _lost(response.request, error) from error


def _lost(request: httpx.Request, error: httpx.RequestError) -> _TransientError | Unreachable:
    why = str(error).rstrip(".") or type(error).__name__
    failure = Unreachable(f"No answer from {_server(request)}: {why}.")
    if "CERTIFICATE_VERIFY_FAILED" in why:
        return Unreachable(f"{failure} Name a private authority's certificate in SSL_CERT_FILE.")
    return _TransientError(failure, may_have_acted=not isinstance(error, _NOT_SENT))


def _refusal(response: httpx.Response) -> ApiError:
    status = response.status_code
    try:
        response.read()
        document = response.json()
        problems = {str(each["field"]): str(each["message"]) for each in document["errors"]}
        return ApiError(status, str(document["detail"]), problems)
    except (httpx.RequestError, ValueError, KeyError, TypeError):
        pass  # A proxy's own page, or another program's.
    message = f"{_server(response.request)} answered {status} {response.reason_phrase}."
    if response.has_redirect_location:
        message += f" It points to {response.headers['Location']}: correct TICKWORK_URL."
    return ApiError(status, message)


def _server(request: httpx.Request) -> str:
    return str(request.url).partition("/api/v1/")[0]
