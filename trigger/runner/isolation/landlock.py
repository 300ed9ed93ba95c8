"""Landlock, with which any process can give up its access to files and to other processes."""

# ruff: noqa: PTH118, PTH208

from __future__ import annotations

import ctypes
import os
import stat
import struct
from collections.abc import Mapping
from contextlib import suppress

from trigger.runner.kernel import LIBC, checked

# From linux/landlock.h. The calls have these numbers on every common architecture.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION, _PATH_BENEATH, _SCOPE_SIGNAL = 1, 1, 2
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_OF_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_EVERYTHING = (1 << 15) - 1
# A folder's rights reach all below it, and a task must be able to list its home folder.
_RIGHTS = {"none": _READ_DIR, "read": _EXECUTE | _READ_FILE | _READ_DIR, "write": _EVERYTHING}

FILES_VERSION = 3  # Linux 6.2. Before it, any file can be truncated.
SIGNALS_VERSION = 6  # Linux 6.12.


def version() -> int:
    """0 if the kernel has no Landlock."""
    return max(0, _call(_CREATE_RULESET, 0, 0, _ASK_VERSION))


def restrict(rules: Mapping[str, str]) -> None:
    """Hold this process to these paths' access, and its signals to its own descendants."""
    scope = _SCOPE_SIGNAL if version() >= SIGNALS_VERSION else 0
    if not (rules or scope):
        return
    handled = struct.pack("=QQQ", _EVERYTHING if rules else 0, 0, scope)
    ruleset = checked(_call(_CREATE_RULESET, handled, len(handled), 0))
    if rules:
        _allow_tree(ruleset, "/", _EVERYTHING, {p: _RIGHTS[access] for p, access in rules.items()})
    checked(_call(_RESTRICT_SELF, ruleset, 0))
    os.close(ruleset)


def _allow_tree(ruleset: int, path: str, inherited: int, rules: Mapping[str, int]) -> None:
    """Landlock can only allow. So to keep a folder out, all that is beside it is allowed."""
    rights, prefix = rules.get(path, inherited), os.path.join(path, "")
    below = {each: rules[each] for each in rules if each.startswith(prefix)}
    least = min([rights, *below.values()])  # Each set of rights holds the smaller ones.
    _allow(ruleset, path, least)
    names = {each.removeprefix(prefix).partition("/")[0] for each in below}
    if least < rights:
        with suppress(OSError):
            names.update(os.listdir(path))
    for name in names:
        _allow_tree(ruleset, prefix + name, rights, below)


def _allow(ruleset: int, path: str, rights: int) -> None:
    with suppress(OSError):  # It has gone. What is not allowed stays out of reach.
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        try:
            if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
                rights &= _OF_FILES
            _call(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
        finally:
            os.close(descriptor)


def _call(*arguments: int | bytes) -> int:
    result: int = LIBC.syscall(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    return result
