"""The C library's `posix_spawn`. Python's own has no `setsid` in builds for an old glibc."""

import ctypes
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from trigger.runner.kernel import LIBC, SIGNAL_SET_BYTES

_SET_SIGNAL_MASK, _SET_SESSION = 0x08, 0x80  # The same in glibc and musl.
_OPAQUE_BYTES = 1024  # More than either library's attributes or file actions take.


def _attributes() -> ctypes.Array[ctypes.c_char]:
    attributes = ctypes.create_string_buffer(_OPAQUE_BYTES)
    _check(LIBC.posix_spawnattr_init(attributes))
    no_signals = ctypes.create_string_buffer(SIGNAL_SET_BYTES)
    _check(LIBC.posix_spawnattr_setsigmask(attributes, no_signals))
    _check(LIBC.posix_spawnattr_setflags(attributes, _SET_SIGNAL_MASK | _SET_SESSION))
    return attributes


def _check(error: int) -> None:
    if error:
        raise OSError(error, os.strerror(error))


_ATTRIBUTES = _attributes()


class _FileActions:
    def __init__(self, descriptors: Iterable[tuple[int, int]]) -> None:
        self.opaque = ctypes.create_string_buffer(_OPAQUE_BYTES)
        _check(LIBC.posix_spawn_file_actions_init(self.opaque))
        for its, ours in descriptors:
            _check(LIBC.posix_spawn_file_actions_adddup2(self.opaque, ours, its))

    def __del__(self) -> None:
        LIBC.posix_spawn_file_actions_destroy(self.opaque)


# They hold only numbers, which are mostly those of the start before.
_file_actions = lru_cache(maxsize=4)(_FileActions)


def spawn_in_new_session(
    program: str, argv: Sequence[str], env: Mapping[str, str], descriptors: Mapping[int, int]
) -> int:
    """`descriptors` maps each of the child's to one of ours. No signal is blocked in the child."""
    words, variables = _strings(argv), _strings(list(map("=".join, env.items())))
    pid, path = ctypes.c_int(), os.fsencode(program)
    actions = _file_actions(tuple(descriptors.items())).opaque
    _check(LIBC.posix_spawn(ctypes.byref(pid), path, actions, _ATTRIBUTES, words, variables))
    return pid.value


def _strings(texts: Sequence[str]) -> ctypes.Array[ctypes.c_char_p]:
    """Encoded all in one, which is several times quicker."""
    *encoded, _ = os.fsencode("\0".join([*texts, ""])).split(b"\0")
    if len(encoded) != len(texts):  # C would cut the text there.
        raise ValueError("an argument or a variable holds a NUL character")
    return (ctypes.c_char_p * (len(texts) + 1))(*encoded)
