"""How client commands find the `tickwork up` of this machine.

`up` leaves its address and a token in its data folder, and holds a lock on that file. The kernel
drops the lock however `up` ends, so nobody sends the token to whatever takes its port next.
"""

import fcntl
import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

FILE_NAME = "client.json"


@dataclass(frozen=True)
class Server:
    url: str
    token: str = field(repr=False)


@contextmanager
def announced(home: Path, server: Server) -> Iterator[None]:
    """Offer this server to the clients of this machine, until the block or the process ends."""
    with tempfile.NamedTemporaryFile("w", dir=home, delete=False) as draft:
        fcntl.flock(draft, fcntl.LOCK_EX)
        json.dump(asdict(server), draft)
        draft.flush()
        Path(draft.name).replace(home / FILE_NAME)
        yield


def last_announced(home: Path) -> Server | None:
    """What an `up` has left here, whether or not it still runs."""
    return _read(home)[0]


def running(home: Path) -> Server | None:
    server, is_locked = _read(home)
    return server if is_locked else None


def _read(home: Path) -> tuple[Server | None, bool]:
    try:
        with (home / FILE_NAME).open() as file:
            server = Server(**json.load(file))
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return server, True
            return server, False
    except (OSError, ValueError, TypeError):
        return None, False
