"""The C library's allocator, in a role that has many threads and runs for months."""

import ctypes
from contextlib import suppress

_M_ARENA_MAX = -8


def share_one_arena() -> None:
    """Else glibc keeps for each thread as much memory as its busiest round has ever needed."""
    with suppress(AttributeError):  # Other C libraries lack the call.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
