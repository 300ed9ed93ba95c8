"""Warnings about the OS users that imported jobs run as."""

import pwd
import socket
from collections.abc import Iterable

from tickwork.schedules.crontab import Note


def flags(users: Iterable[str]) -> str:
    return " ".join(f"--allow-user {user}" for user in users)


def unknown_here(users: Iterable[str]) -> list[Note]:
    """A warning for each of them that this machine lacks."""
    where = socket.gethostname()
    return [
        Note(None, f"The user {user} is unknown on {where}. It must exist where its jobs run.")
        for user in users
        if not _exists(user)
    ]


def _exists(user: str) -> bool:
    try:
        pwd.getpwnam(user)
    except KeyError:
        return False
    return True
