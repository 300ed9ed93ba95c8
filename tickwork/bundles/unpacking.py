"""Writing a stored tree into a folder. An agent includes this module."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from tickwork.bundles.manifest import Entry, Manifest, Pack

MODES = {"file": 0o644, "program": 0o755, "folder": 0o755, "link": 0o777}


def unpack(manifest: Manifest, read_pack: Callable[[Pack], Iterable[bytes]], folder: Path) -> None:
    """Fill an empty folder. Raises `ValueError` if a file is not what the manifest says."""
    stream = _Stream(block for pack in manifest.packs for block in read_pack(pack))
    made = {folder}
    # Links come last, so that nothing is written through one.
    for entry in sorted(manifest.entries, key=lambda entry: entry.kind == "link"):
        if {"", ".", ".."} & set(entry.path.split("/")):
            raise ValueError(f"{entry.path!r} is not a path inside the bundle")
        path = folder / entry.path
        _make_folder(path if entry.kind == "folder" else path.parent, made)
        if entry.kind == "link":
            path.symlink_to(entry.target)
        elif entry.kind != "folder":
            _write(entry, stream.take(entry.size), path)


def _make_folder(path: Path, made: set[Path]) -> None:
    if path not in made:
        _make_folder(path.parent, made)
        path.mkdir(MODES["folder"])
        made.add(path)


def _write(entry: Entry, blocks: Iterable[memoryview], path: Path) -> None:
    import hashlib  # Late, as an idle runner has no use for its memory.

    checksum = hashlib.sha256()
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, MODES[entry.kind])
    with os.fdopen(descriptor, "wb") as file:
        for block in blocks:
            checksum.update(block)
            file.write(block)
    if checksum.hexdigest() != entry.sha256:
        raise ValueError(f"{entry.path} does not have the content that was uploaded")


class _Stream:
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = filter(None, blocks)
        self._rest = memoryview(b"")

    def take(self, size: int) -> Iterator[memoryview]:
        """So many bytes, or all that are left."""
        while size and (block := self._rest or memoryview(next(self._blocks, b""))):
            taken, self._rest = block[:size], block[size:]
            size -= len(taken)
            yield taken
