"""The C library's `posix_spawn`. Python's own has no `setsid` in builds for an old glibc."""

import ctypes
import os
from collections.abc import Mapping, Sequence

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


def spawn_in_new_session(
    program: str, argv: Sequence[str], env: Mapping[str, str], descriptors: Mapping[int, int]
) -> int:
    """`descriptors` maps each of the child's to one of ours. No signal is blocked in the child."""
    words, variables = _strings(argv), _strings([f"{name}={text}" for name, text in env.items()])
    pid, actions = ctypes.c_int(), ctypes.create_string_buffer(_OPAQUE_BYTES)
    _check(LIBC.posix_spawn_file_actions_init(actions))
    try:
        for its, ours in descriptors.items():
            _check(LIBC.posix_spawn_file_actions_adddup2(actions, ours, its))
        path = os.fsencode(program)
        _check(LIBC.posix_spawn(ctypes.byref(pid), path, actions, _ATTRIBUTES, words, variables))
    finally:
        LIBC.posix_spawn_file_actions_destroy(actions)
    return pid.value


def _strings(texts: Sequence[str]) -> ctypes.Array[ctypes.c_char_p]:
    if "\0" in "".join(texts):  # C would cut the text there.
        raise ValueError("an argument or a variable holds a NUL character")
    return (ctypes.c_char_p * (len(texts) + 1))(*map(os.fsencode, texts))
