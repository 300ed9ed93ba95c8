"""Searching an attempt's files for its secrets, also inside gzip and zip."""

from __future__ import annotations

import codecs
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from trigger.runner.masking.masker import Masker

MOST_UNPACKED = 256 * 1024**2  # Of all an attempt's files, as its end waits for this.
_LARGEST_READ = 4 * 1024**2
_BLOCK = 64 * 1024  # No other thread runs while this much is searched.
_TAR_BLOCK = 512  # A member of a tar starts at a multiple of this.
_GZIP, _ZIP = b"\x1f\x8b\x08", b"PK\x03\x04"
# How gzip, zip, bzip2, xz, Zstandard, LZ4, 7-Zip and RAR begin.
_COMPRESSED = re.compile(
    rb"\x1f\x8b\x08|PK\x03\x04|BZh[1-9]1AY&SY|\xfd7zXZ\0|\x28\xb5\x2f\xfd|\x04\x22\x4d\x18"
    rb"|7z\xbc\xaf\x27\x1c|Rar!\x1a\x07"
)


class _Unsearchable(Exception):
    pass


class _BoundedReader(io.BufferedReader):
    """`zipfile` reads an archive's directory in one call, and keeps all of it in memory."""

    def read(self, size: int | None = -1) -> bytes:
        if size and size > _LARGEST_READ:
            raise _Unsearchable
        return super().read(size)


class FileSearch:
    """A compressed file that cannot be searched to its end may hold a secret."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._unpacked = 0

    def may_hold_secret(self, path: Path) -> bool:
        if not self._masker.has_secrets:
            return False
        with _BoundedReader(io.FileIO(path)) as file:
            texts = codecs.iterdecode(self._contents(file), "utf-8", "ignore")
            try:
                return self._masker.finds_secret_across(texts)
            except Exception:  # The libraries have many kinds of error for a damaged archive.
                return True

    def _contents(self, file: _BoundedReader) -> Iterator[bytes]:
        if not (start := file.peek()).startswith((_GZIP, _ZIP)):
            yield from _blocks(file)
            return
        for block in _gzip_blocks(file) if start.startswith(_GZIP) else _zip_blocks(file):
            self._unpacked += len(block)
            if self._unpacked > MOST_UNPACKED:
                raise _Unsearchable
            yield block


def _blocks(stream: IO[bytes] | io.BufferedIOBase) -> Iterator[bytes]:
    while block := stream.read(_BLOCK):
        if any(_COMPRESSED.match(block, at) for at in range(0, len(block), _TAR_BLOCK)):
            raise _Unsearchable
        yield block


def _gzip_blocks(file: _BoundedReader) -> Iterator[bytes]:
    import gzip  # Few runners need its memory.

    with gzip.GzipFile(fileobj=file) as content:
        yield from _blocks(content)


def _zip_blocks(file: _BoundedReader) -> Iterator[bytes]:
    import zipfile

    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            # `zipfile` unpacks the other methods without a bound on memory.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise _Unsearchable
            yield member.filename.encode()
            with archive.open(member) as content:
                yield from _blocks(content)
