"""An agent's connections to its installation. It follows no redirect."""

from __future__ import annotations

import http.client
import io
import os
import socket
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from tickwork import wire
from tickwork.common.errors import Invalid, Outage, TickworkError
from trigger.remote.addresses import Address

TIMEOUT = 15.0  # For each step of a call: longer than a busy web node lets one wait.
CONNECT_TIMEOUT = 5.0
KEEP_ALIVE = 55.0  # Less than web nodes and most proxies keep an idle connection.
PART_BYTES = 256 * 1024
_MOST_IDLE = 4
_MAX_DETAIL = 500


class BadCertificate(Outage):
    """It may be renewed, so an agent that is at work goes on trying."""


class NotTickwork(Outage):
    """Something else has answered, such as a proxy. Whatever it says, that is no verdict."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Interruption:
    """Lets another thread end a call, which then fails as an outage."""

    def __init__(self) -> None:
        self.is_set = False
        self._socket: socket.socket | None = None
        self._lock = threading.Lock()

    def set(self) -> None:
        with self._lock, suppress(OSError):
            self.is_set = True
            if self._socket:
                # Not the method of a TLS socket, which would take its state from under the reader.
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def watch(self, connected: socket.socket | None) -> None:
        with self._lock:
            self._socket = connected
            if connected and self.is_set:
                raise ConnectionAbortedError


class Server:
    """Several threads may call at once. Each call has a connection to itself, which is kept."""

    def __init__(self, url: str, ca_file: str | None = None, allow_http: bool = False) -> None:
        self._address = Address.parse(url, allow_http=allow_http)
        self._proxy = self._address.proxy()
        self._tls = _tls_context(ca_file) if self._address.is_secure else None
        self._idle: list[tuple[http.client.HTTPConnection, float]] = []
        self._lock = threading.Lock()
        self.url = str(self._address)
        self.breaks = 0  # How often a connection has failed.

    def check(self) -> None:
        """Raise an `Outage` unless a gateway answers."""
        self.call("hello", b"{}")

    def call(
        self,
        method: str,
        body: bytes,
        credential: str = "",
        timeout: float = TIMEOUT,
        interruption: Interruption | None = None,
    ) -> bytes:
        with self._answer(method, body, credential, timeout, interruption) as answer:
            return answer.read()

    def stream(self, method: str, body: bytes, credential: str) -> Iterator[bytes]:
        with self._answer(method, body, credential, TIMEOUT, None) as answer:
            yield from _parts(answer)

    def download(self, name: str, file: IO[bytes]) -> None:
        """Fetch a public file of the installation."""
        for part in self._fetch(name):
            file.write(part)

    def close(self) -> None:
        """Close the connections that are not in use."""
        with self._lock:
            idle, self._idle = self._idle, []
        for connection, _ in idle:
            connection.close()

    def _fetch(self, name: str) -> Iterator[bytes]:
        with self._exchange(f"/{name}", None, {}, TIMEOUT, Interruption()) as answer:
            if answer.status != http.client.OK:
                raise self._not_tickwork(answer)
            yield from _parts(answer)

    @contextmanager
    def _answer(
        self,
        method: str,
        body: bytes,
        credential: str,
        timeout: float,
        interruption: Interruption | None,
    ) -> Iterator[http.client.HTTPResponse]:
        headers = {"Content-Type": "application/json", wire.MARK: os.urandom(8).hex()}
        if credential:
            headers["Authorization"] = f"Bearer {credential}"
        path, interruption = wire.PREFIX + method, interruption or Interruption()
        with self._exchange(path, body, headers, timeout, interruption) as answer:
            if not (mark := answer.getheader(wire.MARK)):
                raise self._not_tickwork(answer)
            # This also closes the connection, on which every later answer would be one behind.
            if mark not in (headers[wire.MARK], wire.UNMARKED):
                raise Outage(f"{self.url} gave the answer to another call.")
            if answer.status == http.client.OK:
                yield answer
                return
            refusal = answer.read(wire.MAX_BODY)
        raise _error_of(refusal)

    @contextmanager
    def _exchange(
        self,
        path: str,
        body: bytes | None,
        headers: dict[str, str],
        timeout: float,
        interruption: Interruption,
    ) -> Iterator[http.client.HTTPResponse]:
        def ask(connection: http.client.HTTPConnection) -> http.client.HTTPResponse:
            if not connection.sock:
                connection.connect()
            interruption.watch(connection.sock)
            connection.sock.settimeout(timeout)
            if body is None:
                connection.request("GET", self._address.target(path), None, headers)
            else:
                # A file is sent in blocks, each with the whole timeout, so a slow line will do.
                sized = {**headers, "Content-Length": str(len(body))}
                connection.request("POST", self._address.target(path), io.BytesIO(body), sized)
            return connection.getresponse()

        connection, is_done = self._take() or self._new(timeout), False
        try:
            was_kept = bool(connection.sock)
            try:
                answer = ask(connection)
            except (ConnectionError, ssl.SSLEOFError, ssl.SSLZeroReturnError):
                if not was_kept or interruption.is_set:
                    raise
                # The other end may close a kept connection at any time. Every call can be repeated.
                connection.close()
                answer = ask(connection)
            with answer:
                yield answer
                is_done = answer.isclosed()
        except (OSError, http.client.HTTPException) as error:
            if not interruption.is_set:
                self.breaks += 1
                self.close()  # They are likely to be as dead, and each would take as long to tell.
            raise self._outage(error) from None
        finally:
            interruption.watch(None)
            self._put_back(connection, is_usable=is_done and not interruption.is_set)

    def _take(self) -> http.client.HTTPConnection | None:
        with self._lock:
            while self._idle:
                connection, since = self._idle.pop()
                if time.monotonic() < since + KEEP_ALIVE:
                    return connection
                connection.close()
        return None

    def _put_back(self, connection: http.client.HTTPConnection, *, is_usable: bool) -> None:
        with self._lock:
            if is_usable and connection.sock and len(self._idle) < _MOST_IDLE:
                self._idle.append((connection, time.monotonic()))
            else:
                connection.close()

    def _new(self, timeout: float) -> http.client.HTTPConnection:
        peer, timeout = self._proxy or self._address, min(timeout, CONNECT_TIMEOUT)
        if not self._tls:
            return http.client.HTTPConnection(peer.host, peer.port, timeout=timeout)
        secure = http.client.HTTPSConnection(
            peer.host, peer.port, timeout=timeout, context=self._tls
        )
        if self._proxy:
            secure.set_tunnel(self._address.host, self._address.port, dict(self._proxy.headers))
        return secure

    def _outage(self, error: Exception) -> Outage:
        if isinstance(error, ssl.SSLCertVerificationError):
            return BadCertificate(
                f"The certificate of {self.url} is refused: {error.verify_message.rstrip('.')}. "
                "If a private authority issued it, name that with --ca-file."
            )
        if isinstance(error, socket.timeout):
            why = "it does not answer"
        elif isinstance(error, ssl.SSLError):
            why = f"TLS failed ({error.reason or 'the connection was closed'})"
        elif isinstance(error, OSError):
            why = error.strerror or str(error) or "the connection was closed"
        else:
            why = "its answer was cut short, or is not HTTP"
        way = f" through the proxy {self._proxy.host}:{self._proxy.port}" if self._proxy else ""
        return Outage(f"Cannot reach {self.url}{way}: {_one_line(why)}.")

    def _not_tickwork(self, answer: http.client.HTTPResponse) -> NotTickwork:
        said = f"{self.url} answers with status {answer.status}"
        if place := answer.getheader("Location"):
            said += f", a redirect to {_one_line(place)}"
        if answer.status >= http.client.INTERNAL_SERVER_ERROR:
            return NotTickwork(f"{said}: Tickwork is down, or out of reach.", answer.status)
        return NotTickwork(f"{said}, and not as Tickwork does. Check --url.", answer.status)


def _tls_context(ca_file: str | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except ssl.SSLError:
        raise Invalid({"--ca-file": f"{ca_file} holds no certificate in PEM format."}) from None
    except OSError as error:
        raise Invalid({"--ca-file": f"Cannot read {ca_file}: {error.strerror}."}) from None
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    return context


def _parts(answer: http.client.HTTPResponse) -> Iterator[bytes]:
    while part := answer.read(PART_BYTES):
        yield part
    if answer.length:  # Reading in parts does not notice that by itself.
        raise http.client.IncompleteRead(b"")


def _error_of(body: bytes) -> TickworkError:
    try:
        failure = wire.Decoder().decode(wire.Failure, body)
    except Invalid:
        return Outage("The gateway's answer was cut short, or replaced on the way.")
    return wire.ERRORS.get(failure.error, TickworkError)(_one_line(failure.detail))


def _one_line(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text[:_MAX_DETAIL]).strip()
