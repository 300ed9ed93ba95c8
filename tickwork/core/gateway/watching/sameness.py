"""Whether a file that a node has found is one that has had its run.

No one number says so. A chmod changes the ctime. A remount changes the device, and on some file
systems the inode. A replacement may keep the size and the mtime, and get a freed inode. Two
machines made from one image give their own copies of a file the same inode.
"""

from collections.abc import Sequence
from typing import NamedTuple

from tickwork.core.models import SeenFile
from tickwork.protocol import FoundFile


class _Stamp(NamedTuple):
    inode: str
    size: str
    mtime: str
    ctime: str


def earlier(file: FoundFile, watch_id: int, rows: Sequence[SeenFile]) -> SeenFile | None:
    """Of the rows that the task's nodes have for this path, one of the same file."""
    alike = [row for row in rows if _is_alike(file, row, is_own=row.watch_id == watch_id)]
    for row in alike:
        if _stamp(row).ctime == _stamp(file).ctime:
            return row
    # Its ctime has changed. If it was taken out, somebody has put it back to be run again.
    witnesses = [row for row in alike if row.watch_id == watch_id] or alike
    return next((row for row in witnesses if not row.was_taken_out), None)


def _is_alike(file: FoundFile, row: SeenFile, *, is_own: bool) -> bool:
    new, old = _stamp(file), _stamp(row)
    if (new.size, new.mtime) != (old.size, old.mtime):
        return False
    if file.sample and row.sample and file.sample != row.sample:
        return False
    if not (file.disk and row.disk):
        return new.inode == old.inode or new.ctime == old.ctime
    if new.inode != old.inode or is_own or file.disk == row.disk:
        return new.inode == old.inode
    # Within one boot another device is another disk. Else it may be this machine's, renumbered.
    return _boot(file) != _boot(row) and new.ctime == old.ctime


def _stamp(file: FoundFile | SeenFile) -> _Stamp:
    return _Stamp(*file.stamp.split(":"))


def _boot(file: FoundFile | SeenFile) -> str:
    return file.disk.partition(":")[0]
