"""The protocol's messages as JSON lines on a Unix socket."""

import json
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Union, get_args

from trigger.runner.protocol import (
    BundleFiles,
    CacheSettings,
    ContainerSettings,
    Order,
    Pulse,
    Report,
    Routine,
    ScriptFile,
)

Message = Union[Order, Report, Pulse]

SOCKET_NAME = "runner.sock"
_LONGEST_ADDRESS = 100
_READ_BYTES = 65536
_KINDS = {kind.__name__: kind for kind in get_args(Message)}
_PARTS = {
    "script": ScriptFile,
    "routine": Routine,
    "bundle": BundleFiles,
    "cache": CacheSettings,
    "container": ContainerSettings,
}
_to_json = json.JSONEncoder(separators=(",", ":"), default=vars).encode


def encode(message: Message) -> bytes:
    return (_to_json([type(message).__name__, vars(message)]) + "\n").encode()


def decode(line: bytes) -> Any:
    """The message, or None if its kind is from a later release: a runner outlives upgrades."""
    name, fields = json.loads(line.decode())
    if name not in _KINDS:
        return None
    for part, kind in _PARTS.items():
        if fields.get(part):
            fields[part] = from_known_fields(kind, fields[part])
    return from_known_fields(_KINDS[name], fields)


def from_known_fields(kind: Any, fields: dict[str, Any]) -> Any:
    known = kind.__dataclass_fields__
    if not fields.keys() <= known.keys():
        fields = {name: value for name, value in fields.items() if name in known}
    return kind(**fields)


@contextmanager
def socket_address(folder: Path) -> Iterator[str]:
    """A name for the folder's socket that is short enough to bind or connect to."""
    path = str(folder / SOCKET_NAME)
    if len(os.fsencode(path)) <= _LONGEST_ADDRESS:
        yield path
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{descriptor}/{SOCKET_NAME}"
    finally:
        os.close(descriptor)


def read_one(connection: socket.socket) -> Any:
    """Wait for one message, and leave the rest in the socket so that it stays readable."""
    line = b""
    while not line.endswith(b"\n"):
        waiting = connection.recv(65536, socket.MSG_PEEK)
        if not waiting:
            return None
        line += connection.recv(waiting.find(b"\n") + 1 or len(waiting))
    return decode(line)


class Inbox:
    """Takes whole messages from a non-blocking socket."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._unread = bytearray()
        self.ended = False

    def read(self) -> list[Any]:
        while not self.ended:
            try:
                data = self._connection.recv(_READ_BYTES)
            except BlockingIOError:
                break
            except OSError:
                data = b""
            self.ended = not data
            self._unread += data
            if len(data) < _READ_BYTES:
                break
        whole = self._unread.rfind(b"\n") + 1
        lines = bytes(self._unread[:whole]).splitlines()
        del self._unread[:whole]
        return [message for line in lines if (message := decode(line)) is not None]


class Outbox:
    """Holds what a non-blocking socket has had no room for."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self.unsent = bytearray()

    def flush(self) -> None:
        if not self.unsent:
            return
        try:
            del self.unsent[: self._connection.send(self.unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self.unsent.clear()  # The peer has gone. The reading side finds that out.
