"""A node's bounded cache of bundles, environments and the results of `setup`.

The node and its runner both use it. Whoever needs an entry holds a shared lock on it, so nothing
in use is evicted, and a process that is killed holds nothing.
"""

from __future__ import annotations

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from trigger.runner.starts.workspace import PASSABLE, remove_folder

Record = dict[str, Any]  # Its `size`, and the `bundle` whose files it holds, if any.

_RECORD, _LOCK, _REMOVED = "record.json", "lock", "removed-"


class Entry:
    """A folder of the cache, held until it is released. It is whole once it has a record."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.files = path / "files"
        while True:
            with suppress(FileExistsError):
                _make_passable(path)
            if lock := _lock(path, fcntl.LOCK_SH):
                break
        self._lock = lock
        os.utime(lock.fileno())

    def record(self) -> Record | None:
        return _record_of(self.path)

    def complete(self, record: Record) -> None:
        draft = self.path / f"{_RECORD}.{os.urandom(4).hex()}"
        with _open_private(draft) as file:
            file.write(json.dumps(record).encode())
        draft.rename(self.path / _RECORD)

    def mark_damaged(self) -> None:
        (self.path / _RECORD).unlink(missing_ok=True)

    def clear(self) -> None:
        self.mark_damaged()
        for part in self.path.iterdir():
            if part.name != _LOCK:
                remove_folder(part)

    def release(self) -> None:
        self._lock.close()
        if self.record() is None:
            _remove(self.path)


class Cache:
    def __init__(self, folder: Path, most_bytes: int) -> None:
        self.folder = folder
        self._most_bytes = most_bytes

    def hold(self, name: str) -> Entry:
        if not self.folder.is_dir():
            for folder in (*reversed(self.folder.parents), self.folder):
                with suppress(FileExistsError):
                    _make_passable(folder)
        if self.folder.lstat().st_uid != os.geteuid():
            raise OSError(f"the cache {self.folder} belongs to another user")
        return Entry(self.folder / name)

    def trim(self, room: int = 0) -> None:
        """Remove what is unfinished, then the least recently used until there is this room."""
        whole = []
        for path, record in self._entries():
            with suppress(FileNotFoundError):
                if record is None:
                    _remove(path)
                else:
                    whole.append(((path / _LOCK).stat().st_mtime_ns, record["size"], path))
        size = room + sum(size for _, size, _ in whole)
        for _, its_size, path in sorted(whole):
            disk = os.statvfs(self.folder)
            if size <= self._most_bytes and room <= disk.f_bavail * disk.f_frsize:
                return
            if _remove(path):
                size -= its_size

    def bundles(self) -> set[str]:
        """The checksums of the manifests whose files are here."""
        return {record["bundle"] for _, record in self._entries() if record and record["bundle"]}

    def remove_bundles(self, checksums: set[str]) -> None:
        for path, record in self._entries():
            if record and record["bundle"] in checksums:
                _remove(path)

    def _entries(self) -> Iterator[tuple[Path, Record | None]]:
        return ((path, _record_of(path)) for path in self.folder.glob("*"))


def _make_passable(folder: Path) -> None:
    folder.mkdir(PASSABLE)
    with suppress(FileNotFoundError):  # Until it is held, an entry may be removed as unfinished.
        folder.chmod(PASSABLE)  # Whatever the node's umask.


def _open_private(path: Path) -> BinaryIO:
    return os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb")


def _record_of(path: Path) -> Record | None:
    try:
        record: Record = json.loads((path / _RECORD).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    return record


def _lock(path: Path, how: int) -> BinaryIO | None:
    """None if the entry is busy, or has been removed meanwhile."""
    try:
        file = _open_private(path / _LOCK)
    except FileNotFoundError:
        return None
    with suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(file, how)
        if os.path.samestat(os.fstat(file.fileno()), (path / _LOCK).stat()):
            return file
    file.close()
    return None


def _remove(path: Path) -> bool:
    """Unless it is held. Its name is free at once, however long the rest takes."""
    if not path.name.startswith(_REMOVED):
        try:
            if not (lock := _lock(path, fcntl.LOCK_EX | fcntl.LOCK_NB)):
                return False
            with lock:
                path = path.rename(path.with_name(_REMOVED + os.urandom(8).hex()))
        except OSError:
            return False
    remove_folder(path)
    return True
