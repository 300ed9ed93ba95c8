"""What tells one file of a name from the next. `protocol.FoundFile` describes the parts."""

from __future__ import annotations

import ctypes
import os
import stat
from binascii import crc32
from collections.abc import Callable

from tickwork.common import file_patterns
from trigger.runner.kernel import LIBC
from trigger.runner.process_trees.processes import boot_id

_BLOCK = 256 * 1024
_READING = os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY
_BOOT = boot_id()
# From linux/magic.h and OpenZFS: ext, XFS, Btrfs, ZFS, tmpfs, overlay and F2FS.
_LOCAL = {0xEF53, 0x58465342, 0x9123683E, 0x2FC12FC1, 0x01021994, 0x794C7630, 0xF2F52010}


def stamp_of(status: os.stat_result) -> str:
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def examine(path: str) -> dict[str, str]:
    """A `FoundFile` but for its sample. Opening it makes NFS ask its server, and not its cache."""
    try:
        descriptor = os.open(path, _READING)
    except OSError:  # It still starts a run, whose failure then says what is wrong.
        descriptor = os.open(path, os.O_PATH)
    try:
        if not stat.S_ISREG((status := os.fstat(descriptor)).st_mode):
            raise FileNotFoundError(path)
        return {
            "path": file_patterns.quoted(path),
            "stamp": stamp_of(status),
            "disk": f"{_BOOT}:{status.st_dev}" if _is_local(descriptor) else "",
        }
    finally:
        os.close(descriptor)


def checksum_of(path: str, pulse: Callable[[], None]) -> str:
    """Empty if it cannot be read.

    Of all its bytes: a rewrite that keeps size and mtime changes only the ctime, as a chmod does.
    """
    checksum = 0
    try:
        descriptor = os.open(path, _READING)
        try:
            # What is no ordinary file any more has no size, and one that grows could never end.
            for offset in range(0, os.fstat(descriptor).st_size, _BLOCK):
                checksum = crc32(os.pread(descriptor, _BLOCK, offset), checksum)
                pulse()
        finally:
            os.close(descriptor)
    except OSError:
        return ""
    return f"{checksum:08x}"


def _is_local(descriptor: int) -> bool:
    statfs = (ctypes.c_ulong * 32)()  # Larger than the structure, which begins with the type.
    return LIBC.fstatfs(descriptor, statfs) == 0 and statfs[0] & 0xFFFFFFFF in _LOCAL
