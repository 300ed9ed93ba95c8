"""The address that the console listens on."""

import errno
import re
import socket
from contextlib import closing
from dataclasses import dataclass
from typing import Self

from tickwork.cli.errors import BadInput, Failure

_HOST = r"[\w-]{1,63}(?:\.[\w-]{1,63})*"
_BIND = re.compile(rf"(?:\[(?P<ipv6>[0-9a-fA-F:]+)\]|(?P<host>{_HOST})):(?P<port>\d{{1,5}})", re.A)
_LOOPBACK_FOR_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @classmethod
    def parse(cls, bind: str) -> Self:
        match = _BIND.fullmatch(bind)
        if not match or not 1 <= int(match["port"]) <= 65535:
            raise BadInput(
                "--bind must be HOST:PORT with a port from 1 to 65535, "
                f"such as 127.0.0.1:8000 or [::1]:8000, not {bind!r}."
            )
        return cls(match["ipv6"] or match["host"], int(match["port"]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def from_here(self) -> "Address":
        """Where a program on this machine connects."""
        return Address(_LOOPBACK_FOR_WILDCARD.get(self.host, self.host), self.port)

    def require_free(self) -> None:
        """Fail now and in plain words, where gunicorn would retry and log."""
        self.listen().close()

    def listen(self) -> socket.socket:
        listener = socket.socket(socket.AF_INET6 if ":" in self.host else socket.AF_INET)
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind((self.host, self.port))
            listener.listen(socket.SOMAXCONN)
        except OSError as error:
            listener.close()
            raise self._explain(error) from error
        return listener

    def is_healthy(self) -> bool:
        from http.client import HTTPConnection, HTTPException

        try:
            with closing(HTTPConnection(self.from_here.host, self.port, timeout=1)) as connection:
                connection.request("GET", "/healthz")
                return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False

    def _explain(self, error: OSError) -> Failure:
        cannot = f"Cannot listen on {self}"
        if isinstance(error, socket.gaierror) or error.errno == errno.EADDRNOTAVAIL:
            return BadInput(f"{cannot}: {self.host} is not an address of this machine.")
        if error.errno == errno.EADDRINUSE:
            return Failure(f"{cannot}: the port is in use. Choose another with --bind.")
        if error.errno == errno.EACCES:
            return Failure(f"{cannot}: this user may not use that port. Choose one above 1023.")
        return Failure(f"{cannot}: {error.strerror}.")
