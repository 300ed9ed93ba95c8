"""A version of a bundle as a node keeps it: its manifest and its packs, which no task can reach."""

from __future__ import annotations

import bisect
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from pathlib import Path

from tickwork.bundles.manifest import Entry, Manifest, Pack, digest_of
from tickwork.bundles.unpacking import unpack
from trigger.runner.bundles.file_trees import BLOCK, SMALLEST_FILE
from trigger.runner.isolation.accounts import Account

_MOST_LINKS = 40


class Packed:
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._folder = folder
        self._manifest = manifest
        self.entries = {entry.path: entry for entry in manifest.entries}
        self._offsets = dict(zip(self.entries, _starts(e.size for e in manifest.entries)))
        self._pack_offsets = _starts(pack.size for pack in manifest.packs)
        self.size = sum(max(entry.size, SMALLEST_FILE) for entry in manifest.entries)

    def unpack(self, folder: Path, account: Account, check: Callable[[], None]) -> None:
        """Into a new folder that is out of the user's reach. Damage raises `ValueError`."""

        def read_pack(pack: Pack) -> Iterator[bytes]:
            with self._pack_file(pack).open("rb") as file:
                for block in iter(partial(file.read, BLOCK), b""):
                    check()
                    yield block

        folder.mkdir(0o700)
        unpack(self._manifest, read_pack, folder)
        if account.uid != os.geteuid():
            for _, folders, files, parent in os.fwalk(folder):
                for name in (*folders, *files):
                    os.chown(name, account.uid, account.gid, dir_fd=parent, follow_symlinks=False)
            os.chown(folder, account.uid, account.gid)

    def file(self, path: str) -> Entry | None:
        entry = self.entries.get(self._resolve(path))
        return entry if entry and entry.sha256 else None

    def head(self, file: Entry, most: int) -> bytes:
        start, size, data = self._offsets[file.path], min(file.size, most), b""
        while len(data) < size:
            number = bisect.bisect_right(self._pack_offsets, start + len(data)) - 1
            with self._pack_file(self._manifest.packs[number]).open("rb") as pack:
                pack.seek(start + len(data) - self._pack_offsets[number])
                if not (more := pack.read(size - len(data))):
                    raise ValueError(f"{file.path} is cut short")
            data += more
        return data

    def digest_of(self, paths: Iterable[str]) -> str:
        """Of these files and folders, with all that links in them lead to."""
        found: dict[str, Entry] = {}
        unread = list(paths)
        while unread:
            for entry in self._below(unread.pop()):
                if entry.path not in found:
                    found[entry.path] = entry
                    unread += [entry.path] if entry.kind == "link" else []
        return digest_of(sorted(found.values()))

    def modules_in(self, folder: str) -> list[str]:
        """The names of its Python files and of its folders that hold any."""
        prefix = self._resolve(folder)
        files = (entry.path for entry in self._below(folder) if entry.path.endswith(".py"))
        return sorted({path[len(prefix) :].lstrip("/").partition("/")[0] for path in files})

    def _below(self, path: str) -> list[Entry]:
        if (path := self._resolve(path)) in self.entries:
            return [self.entries[path]]
        prefix = path and f"{path}/"
        return [entry for entry in self._manifest.entries if entry.path.startswith(prefix)]

    def _resolve(self, path: str) -> str:
        """Follows links in the manifest, and none on the disk. The root is the empty path."""
        done: list[str] = []
        left, links = path.split("/")[::-1], 0
        while left and links < _MOST_LINKS:
            if (name := left.pop()) == "..":
                del done[-1:]
            elif name not in ("", "."):
                entry = self.entries.get("/".join([*done, name]))
                if entry and entry.kind == "link":
                    left += entry.target.split("/")[::-1]
                    links += 1
                else:
                    done.append(name)
        return "/".join(done)

    def _pack_file(self, pack: Pack) -> Path:
        if not (path := self._folder / pack.sha256).exists():
            raise ValueError("a part of it is missing")
        return path


@lru_cache(maxsize=8)
def load(folder: Path, checksum: str) -> Packed:
    """May raise `ValueError`."""
    import hashlib  # Late, as an idle runner has no use for its memory.

    data = (folder / checksum).read_bytes() if (folder / checksum).exists() else b""
    if hashlib.sha256(data).hexdigest() != checksum:
        raise ValueError("its list of files is not the one that was uploaded")
    return Packed(folder, Manifest.parse(data))


def _starts(sizes: Iterable[int]) -> list[int]:
    return list(itertools.accumulate(sizes, initial=0))[:-1]
