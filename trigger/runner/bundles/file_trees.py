"""Copying a tree that a task has written, and may still change. No link in it is followed."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from trigger.runner.isolation.accounts import Account

BLOCK = 1024 * 1024
SMALLEST_FILE = 4096  # What any file takes on a disk.

_READING = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


def copy_read_only(source: Path, target: Path, writer: int, check: Callable[[], None]) -> None:
    """The copy is the runner's. Its top folder is private, and the rest readable to all."""
    _Copying(writer, None, check).copy_tree(source, target)


def copy_for(source: Path, target: Path, account: Account, check: Callable[[], None]) -> None:
    """The user's writable copy of a read-only one. `target` must be out of that user's reach."""
    _Copying(None, account, check).copy_tree(source, target)


def measure(folder: Path) -> tuple[int, int]:
    """How many files there are, and their bytes."""
    sizes = [
        os.lstat(name, dir_fd=parent).st_size
        for _, _, files, parent in os.fwalk(folder)
        for name in files
    ]
    return len(sizes), sum(sizes)


class _Copying:
    def __init__(self, writer: int | None, user: Account | None, check: Callable[[], None]) -> None:
        self._writer = writer
        self._user = user
        self._check = check

    def copy_tree(self, source: Path, target: Path) -> None:
        target.mkdir(0o700)
        with _opened(str(source), None) as original, _opened(str(target), None) as copy:
            try:
                self._fill(original, copy)
            except RecursionError:
                raise OSError("its folders are nested too deeply") from None
            self._give(copy)

    def _fill(self, source: int, target: int) -> None:
        for name in os.listdir(source):
            self._check()
            kind = stat.S_IFMT(os.lstat(name, dir_fd=source).st_mode)
            if kind == stat.S_IFLNK:
                os.symlink(os.readlink(name, dir_fd=source), name, dir_fd=target)
                if (user := self._user) and user.uid != os.geteuid():
                    os.chown(name, user.uid, user.gid, dir_fd=target, follow_symlinks=False)
            elif kind in (stat.S_IFDIR, stat.S_IFREG):
                with _opened(name, source) as original:
                    self._copy(original, name, target)

    def _copy(self, original: int, name: str, parent: int) -> None:
        status = os.fstat(original)
        if self._writer not in (None, 0, status.st_uid):  # A hard link to what only root can read.
            raise OSError(f"{name} belongs to another user")
        if is_folder := stat.S_ISDIR(status.st_mode):
            os.mkdir(name, 0o700, dir_fd=parent)
        with _opened(name, parent, _READING if is_folder else os.O_WRONLY | os.O_CREAT) as copy:
            if is_folder:
                self._fill(original, copy)
            else:
                while os.sendfile(copy, original, None, 8 * BLOCK):
                    self._check()
            mode = 0o555 if is_folder or status.st_mode & stat.S_IXUSR else 0o444
            os.fchmod(copy, mode | stat.S_IWUSR if self._user else mode)
            # Python's compiled files and `make` go by the time.
            os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
            self._give(copy)

    def _give(self, descriptor: int) -> None:
        if self._user and self._user.uid != os.geteuid():
            os.fchown(descriptor, self._user.uid, self._user.gid)


@contextmanager
def _opened(name: str, parent: int | None, flags: int = _READING) -> Iterator[int]:
    descriptor = os.open(name, flags, 0o600, dir_fd=parent)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
