"""One request with `http.client`, and the checks that it leaves to its caller."""

from __future__ import annotations

import http.client
import io
import socket
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any, TypeVar

from trigger.routines.http_addresses import Address
from trigger.routines.program import CONNECT_SECONDS

T = TypeVar("T")

_READ_BYTES = 64 * 1024
# It refuses an answer with over 100 headers, by when the server has done the work.
vars(http.client)["_MAXHEADERS"] = 1000


class Headers:
    """Each name once, whatever its case, and spelled as it was last given."""

    def __init__(self, headers: Mapping[str, str]) -> None:
        self._pairs = {name.lower(): (name, value) for name, value in headers.items()}

    def set(self, name: str, value: str) -> None:
        self._pairs[name.lower()] = (name, value)

    def setdefault(self, name: str, value: str) -> str:
        return self._pairs.setdefault(name.lower(), (name, value))[1]

    def encoded(self) -> dict[str, bytes]:
        return {name: value.encode() for name, value in self._pairs.values()}


@dataclass(frozen=True)
class Connection:
    stream: socket.socket | _NestedTls
    address: Address
    forwarder: Address | None  # A proxy that reads the request, as it does without TLS.

    def request(self, method: str, headers: Headers, body: bytes | None) -> HTTPResponse:
        address, target = self.address, self.address.target
        headers.setdefault("Host", address.authority)
        if address.login:
            headers.set("Authorization", address.login)
        if self.forwarder:
            target = f"http://{address.authority}{target}"
            if self.forwarder.login:
                headers.setdefault("Proxy-Authorization", self.forwarder.login)
        return _exchange(self.stream, method, target, headers, body)


def connect(address: Address, proxy: Address | None, trust: ssl.SSLContext) -> Connection:
    first = proxy or address
    stream = socket.create_connection((first.host, first.port), CONNECT_SECONDS)
    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    if first.scheme == "https":
        stream = trust.wrap_socket(stream, server_hostname=first.host)
    connection = Connection(stream, address, proxy)
    if proxy and address.scheme == "https":
        _open_tunnel(stream, address, proxy)
        if proxy.scheme == "https":
            connection = Connection(_NestedTls(stream, trust, address.host), address, None)
        else:
            stream = trust.wrap_socket(stream, server_hostname=address.host)
            connection = Connection(stream, address, None)
    stream.settimeout(None)
    return connection


def pieces_of(answer: HTTPResponse) -> Iterator[bytes]:
    while piece := answer.read(_READ_BYTES):
        yield piece
    if answer.length:
        raise HTTPException(f"the answer ended {answer.length:,} bytes early")


def _open_tunnel(stream: socket.socket, address: Address, proxy: Address) -> None:
    headers = Headers({"Host": address.host_and_port})
    if proxy.login:
        headers.set("Proxy-Authorization", proxy.login)
    with _exchange(stream, "CONNECT", address.host_and_port, headers, None) as answer:
        if not 200 <= answer.status < 300:
            raise HTTPException(f"the proxy answered {answer.status} {answer.reason}")


def _exchange(
    stream: Any, method: str, target: str, headers: Headers, body: bytes | None
) -> HTTPResponse:
    sender = HTTPConnection("")
    sender.sock = stream
    # A server may answer and hang up before it has read the body. Its answer says why.
    with suppress(ConnectionError, ssl.SSLEOFError):
        sender.request(method, target, body, headers.encoded())
    return _Answer(stream, method)


class _Answer(HTTPResponse):
    def __init__(self, stream: Any, method: str) -> None:
        super().__init__(stream, method=method)
        self.fp = _WholeLines(self.fp.detach())
        self.begin()
        # `begin` passes by 100 Continue, but not 102 Processing or 103 Early Hints.
        while 102 <= self.status < 200:
            self.headers = None  # type: ignore[assignment]
            self.begin()
        self.fp.is_strict = False


class _WholeLines(io.BufferedReader):
    """`http.client` would take a connection that is lost amid the headers for their end."""

    is_strict = True

    def readline(self, size: int | None = -1, /) -> bytes:
        line = super().readline(size)
        if self.is_strict and not line:
            raise HTTPException("the server hung up without a whole answer")
        return line


class _NestedTls(io.RawIOBase):
    """TLS to a server inside TLS to a proxy, which `wrap_socket` cannot do."""

    def __init__(self, outer: socket.socket, trust: ssl.SSLContext, host: str) -> None:
        self._outer = outer
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = trust.wrap_bio(self._incoming, self._outgoing, server_hostname=host)
        self._carry_out(self._tls.do_handshake)

    def sendall(self, data: bytes) -> None:
        while data:
            data = data[self._carry_out(self._tls.write, data) :]

    def makefile(self, _mode: str) -> io.BufferedReader:
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._carry_out(self._tls.read, len(buffer))
        except ssl.SSLEOFError:  # Many servers just hang up, and a plain TLS socket allows it too.
            return 0
        buffer[: len(data)] = data
        return len(data)

    def _carry_out(self, operation: Callable[..., T], *arguments: object) -> T:
        while True:
            try:
                return operation(*arguments)
            except ssl.SSLWantReadError:
                pass
            finally:
                if self._outgoing.pending:
                    self._outer.sendall(self._outgoing.read())
            if data := self._outer.recv(_READ_BYTES):
                self._incoming.write(data)
            else:
                self._incoming.write_eof()
