"""A tree on its way to the store. The same files give the same tree, from wherever they come."""

import hashlib
import re
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Protocol, Self

from tickwork.bundles import rules
from tickwork.bundles.manifest import Entry, Kind
from tickwork.common import unix_text

BLOCK = 256 * 1024

_APPLE_DOUBLE = b"\x00\x05\x16\x07"
_ELF = b"\x7fELF"
# With a path, as some formats of data begin with `#!` too.
_SHEBANG = re.compile(r"\ufeff?#![ \t]*/")
_SHELL = (".sh", ".bash", ".ksh", ".zsh")
_SOURCE = (".py", ".pl", ".rb", ".js", ".php")  # Their interpreters take CRLF, but no UTF-16.
_DATA = (".txt", ".csv", ".tsv", ".dat", ".bin", ".json", ".xml", ".md", ".log")


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Files:
    """Content that is not on disk as it should be stored is kept in one temporary file."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self._places: dict[str, Path | int] = {}  # By checksum: a file, or an offset.
        self._scratch = tempfile.SpooledTemporaryFile(BLOCK)  # noqa: SIM115
        weakref.finalize(self, self._scratch.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._scratch.close()

    def add(
        self, path: str, file: Readable, *, has_run_bit: bool, on_disk: Path | None = None
    ) -> None:
        """Scripts are mended, and get the run bit that Windows and browsers cannot give."""
        head, name = file.read(BLOCK), path.rpartition("/")[2].lower()
        if name.startswith("._") and head.startswith(_APPLE_DOUBLE):
            return
        encoding = unix_text.wide_encoding_of_script(head)
        has_shebang = _SHEBANG.match(head[:256].decode(encoding or "utf-8", errors="replace"))
        is_script = name.endswith(_SHELL) or bool(has_shebang and not name.endswith(_DATA))
        if is_script or (encoding and name.endswith(_SOURCE)):
            size, sha256 = self._keep_mended(path, head, file)
        else:
            size, sha256 = self.keep(chain([head], blocks_of(file)), on_disk)
        is_binary_program = head.startswith(_ELF) and not name.endswith(_DATA)
        kind: Kind = "program" if has_run_bit or is_script or is_binary_program else "file"
        self.entries.append(Entry(path, kind, size, sha256))

    def _keep_mended(self, path: str, head: bytes, rest: Readable) -> tuple[int, str]:
        with tempfile.SpooledTemporaryFile(4 * BLOCK) as script:
            script.write(head)
            for block in blocks_of(rest):
                script.write(block)
            try:
                return self.keep(unix_text.runnable(script))
            except ValueError as error:
                raise rules.refusal(f"In the script {rules.shown(path)}, {error}") from None

    def keep(self, blocks: Iterable[bytes], on_disk: Path | None = None) -> tuple[int, str]:
        """Return the size and the checksum."""
        checksum, size, offset = hashlib.sha256(), 0, self._scratch.seek(0, 2)
        for block in blocks:
            checksum.update(block)
            size += len(block)
            if not on_disk:
                self._scratch.write(block)
        self._places.setdefault(sha256 := checksum.hexdigest(), on_disk or offset)
        return size, sha256

    def has(self, entry: Entry) -> bool:
        return entry.sha256 in self._places

    def read(self, entry: Entry) -> Iterator[bytes]:
        if isinstance(place := self._places[entry.sha256], Path):
            checksum = hashlib.sha256()
            with place.open("rb") as file:
                for block in blocks_of(file):
                    checksum.update(block)
                    yield block
            if checksum.hexdigest() != entry.sha256:
                raise rules.refusal(f"{rules.shown(entry.path)} changed while it was read.")
            return
        for start in range(0, entry.size, BLOCK):
            self._scratch.seek(place + start)
            yield self._scratch.read(min(BLOCK, entry.size - start))


def blocks_of(file: Readable) -> Iterator[bytes]:
    return iter(partial(file.read, BLOCK), b"")


class Part:
    """The next so many bytes of a stream, as a file."""

    def __init__(self, stream: Readable, size: int) -> None:
        self._stream, self._left = stream, size

    def read(self, size: int) -> bytes:
        wanted = min(size, self._left)
        if len(data := self._stream.read(wanted)) < wanted:
            raise EOFError
        self._left -= wanted
        return data
