"""What tells one file of a name from the next. `protocol.FoundFile` describes the parts."""

from __future__ import annotations

import ctypes
import os
import stat
from binascii import crc32

from tickwork.common import file_patterns
from trigger.runner.kernel import LIBC
from trigger.runner.process_trees.processes import boot_id

SAMPLE_BYTES = 32 * 1024
_BOOT = boot_id()
# From linux/magic.h and OpenZFS: ext, XFS, Btrfs, ZFS, tmpfs, overlay and F2FS.
_LOCAL = {0xEF53, 0x58465342, 0x9123683E, 0x2FC12FC1, 0x01021994, 0x794C7630, 0xF2F52010}


def stamp_of(status: os.stat_result) -> str:
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def examine(path: str) -> dict[str, str]:
    """The fields of a `FoundFile`. Opening it makes NFS ask its server, and not its cache."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    except OSError:  # It still starts a run, whose failure then says what is wrong.
        descriptor = os.open(path, os.O_PATH)
    try:
        if not stat.S_ISREG((status := os.fstat(descriptor)).st_mode):
            raise FileNotFoundError(path)
        return {
            "path": file_patterns.quoted(path),
            "stamp": stamp_of(status),
            "sample": _sample(descriptor, status.st_size),
            "disk": f"{_BOOT}:{status.st_dev}" if _is_local(descriptor) else "",
        }
    finally:
        os.close(descriptor)


def _sample(descriptor: int, size: int) -> str:
    starts = sorted({0, max(0, size - SAMPLE_BYTES)})
    try:
        return f"{crc32(b''.join(os.pread(descriptor, SAMPLE_BYTES, at) for at in starts)):08x}"
    except OSError:
        return ""


def _is_local(descriptor: int) -> bool:
    statfs = (ctypes.c_ulong * 32)()  # Larger than the structure, which begins with the type.
    return LIBC.fstatfs(descriptor, statfs) == 0 and statfs[0] & 0xFFFFFFFF in _LOCAL
