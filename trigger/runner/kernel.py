"""Linux features that tie processes to the runner. Elsewhere they do nothing."""

import ctypes
import fcntl
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36
_LIBC = ctypes.CDLL(None)


def adopt_orphans() -> None:
    """Become the parent of every descendant whose own parent exits."""
    if sys.platform == "linux":
        _LIBC.prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


@contextmanager
def as_owner_of(path: str) -> Iterator[None]:
    """Have this thread open files as the path's owner, if it is root.

    Root in a container usually lacks CAP_SYS_PTRACE, and cannot look into another user's process.
    """
    try:
        owner = Path(path).stat() if sys.platform == "linux" and os.geteuid() == 0 else None
    except OSError:
        owner = None
    if owner is None:
        yield
        return
    group, user = _LIBC.setfsgid(owner.st_gid), _LIBC.setfsuid(owner.st_uid)
    try:
        yield
    finally:
        _LIBC.setfsuid(user)
        _LIBC.setfsgid(group)


def kill_group_on_hangup(read_end: int, group: int) -> None:
    """Have the kernel kill a process group as soon as this pipe's write end closes."""
    if sys.platform == "linux":
        fcntl.fcntl(read_end, fcntl.F_SETOWN, -group)
        fcntl.fcntl(read_end, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(read_end, fcntl.F_SETFL, os.O_ASYNC)
