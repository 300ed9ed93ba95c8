"""Mount namespaces. Python has no `mount`, and `unshare` and `setns` only from 3.12 on."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Mapping

from trigger.runner.kernel import LIBC, checked

NEW_MOUNTS, NEW_USERS = 0x20000, 0x10000000  # From linux/sched.h.
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _SLAVE = 0x1, 0x20, 0x1000, 0x4000, 0x80000
_DETACH = 2
_SCRATCH = "/proc"  # It is covered for a moment. Any folder would do, and this one always exists.


def unshare(kinds: int) -> None:
    """From here on the machine's new mounts reach this process, and its own reach nobody."""
    checked(LIBC.unshare(kinds))
    _mount("", "/", _RECURSIVE | _SLAVE)


def open_own() -> int:
    return os.open("/proc/self/ns/mnt", os.O_RDONLY)


def enter(namespace: int) -> None:
    checked(LIBC.setns(namespace, NEW_MOUNTS))


def cover(folder: str) -> None:
    """Put an empty folder, which is in memory, in its place."""
    _mount("tmpfs", folder, 0, kind=b"tmpfs", options=b"mode=755")


def replace_files(contents: Mapping[str, bytes]) -> None:
    """Put a file with this content, which is in memory, in the place of each."""
    cover(_SCRATCH)
    try:
        for number, (path, content) in enumerate(contents.items()):
            with open(copy := f"{_SCRATCH}/{number}", "wb") as file:  # noqa: PTH123
                file.write(content)
            bind(copy, path)
    finally:
        checked(LIBC.umount2(os.fsencode(_SCRATCH), _DETACH))


def bind(source: str, target: str) -> None:
    _mount(source, target, _BIND | _RECURSIVE)


def make_read_only(mount_point: str) -> None:
    # An ordinary user may not drop these, and `statvfs` numbers them as `mount` does.
    kept = os.statvfs(mount_point).f_flag & (os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC)
    _mount("", mount_point, _REMOUNT | _BIND | _READ_ONLY | kept)


def _mount(
    source: str, target: str, flags: int, kind: bytes | None = None, options: bytes | None = None
) -> None:
    paths = os.fsencode(source), os.fsencode(target)
    checked(LIBC.mount(*paths, kind, ctypes.c_ulong(flags), options))
