"""A lock in a node's folder that shows whether a trigger runs there, or is starting.

A trigger takes it before it loads Django, so that a slow start is not mistaken for none.
"""

import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tickwork.common import data_folder, node_flags
from tickwork.common.errors import Invalid

_NAME = "presence.lock"


def _path(node: str) -> Path:
    return data_folder.of_node(data_folder.path(), node) / _NAME


@contextmanager
def shown(node: str) -> Iterator[None]:
    with _path(node).open("a+") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        yield


@contextmanager
def shown_early(given_name: str | None) -> Iterator[None]:
    """The trigger reports a bad name or folder later, when it checks its flags."""
    with ExitStack() as held:
        with suppress(Invalid, OSError):
            held.enter_context(shown(node_flags.node_name(given_name)))
        yield


@contextmanager
def kept_out(node: str) -> Iterator[bool]:
    """Whether the node has no trigger. If so, one that starts waits until this is left."""
    with ExitStack() as held:
        try:
            lock = held.enter_context(_path(node).open("r+"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_absent = True
        except (BlockingIOError, FileNotFoundError):  # Without its folder, there is no node.
            is_absent = False
        yield is_absent


def is_absent(node: str) -> bool:
    with kept_out(node) as answer:
        return answer
