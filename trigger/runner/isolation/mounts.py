"""Mount namespaces. Python has no `mount`, and `unshare` and `setns` only from 3.12 on."""

# pathlib would be a large part of the spawner's size.
# ruff: noqa: PTH102, PTH115, PTH123, PTH211

from __future__ import annotations

import ctypes
import os
from collections.abc import Mapping
from contextlib import suppress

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


def leave_out(path: str) -> None:
    """Put a read-only folder in the place of the one above it, with all its other present entries.

    A mount on a socket itself would be lifted as soon as its server made the socket anew.
    """
    folder, name = os.path.split(path)
    original = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    others = [entry for entry in os.scandir(original) if entry.name != name]
    cover(folder)
    for entry in others:
        source, target = f"/proc/self/fd/{original}/{entry.name}", f"{folder}/{entry.name}"
        with suppress(FileNotFoundError):
            if entry.is_symlink():
                os.symlink(os.readlink(source), target)
            else:
                os.mkdir(target) if entry.is_dir() else os.mknod(target)
                bind(source, target)
    os.close(original)
    make_read_only(folder)


def replace_files(contents: Mapping[str, bytes]) -> None:
    """Put a file with this content, which is in memory, in the place of each."""
    cover(_SCRATCH)
    try:
        for number, (path, content) in enumerate(contents.items()):
            with open(copy := f"{_SCRATCH}/{number}", "wb") as file:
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
