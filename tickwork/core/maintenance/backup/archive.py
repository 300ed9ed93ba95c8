"""The file: gzipped JSON lines. A header, each table's heading and rows, and a checksum.

Every later release must read this format, so it may only gain fields that a reader can ignore.
"""

import gzip
import hashlib
import json
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

from pydantic import AwareDatetime, BaseModel

from tickwork.common import atomic_file
from tickwork.common.errors import Conflict, Invalid

VERSION = 1
LONGEST_LINE = 64 * 1024**2
BATCH_BYTES = 1024**2
_GZIP = b"\x1f\x8b"
_to_json = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode

Row = list[Any]


class Format(NamedTuple):
    """What a file is for."""

    name: str
    noun: str
    command: str  # That writes it.

    @property
    def start(self) -> bytes:
        return f'{{"format":"{self.name}",'.encode()


BACKUP = Format("tickwork-backup", "backup", "tickwork backup")


class KeyUse(BaseModel):
    """A key that some values are encrypted under. `proof` decrypts with that key alone."""

    proof: str
    values: int


class Header(BaseModel):
    release: str
    taken_at: AwareDatetime
    migrations: list[tuple[str, str]]
    keys: list[KeyUse]


H = TypeVar("H", bound=Header)


class Heading(BaseModel):
    table: str
    columns: list[str]
    last_id: int = 0  # The highest that was ever given out, even if its row is gone.


def refusal(why: str) -> Invalid:
    return Invalid({"FILE": why})


def too_new(release: object) -> Invalid:
    return refusal(
        f"This backup is from a newer Tickwork ({release}). Restore it with that or a later one."
    )


class Writer:
    def __init__(self, file: gzip.GzipFile) -> None:
        self._file = file
        self._digest = hashlib.sha256()
        self._pending = bytearray()  # The compressor is slow to take short lines one by one.

    def add(self, entry: Row | dict[str, Any]) -> None:
        line = f"{_to_json(entry)}\n".encode()
        if len(line) > LONGEST_LINE:
            raise Conflict(f"A row is over {LONGEST_LINE >> 20} MiB, and could not be restored.")
        self._pending += line
        if len(self._pending) > BATCH_BYTES:
            self._flush()

    def finish(self) -> None:
        self._flush()
        self.add({"sha256": self._digest.hexdigest()})
        self._flush()

    def _flush(self) -> None:
        self._digest.update(self._pending)
        self._file.write(self._pending)
        self._pending.clear()


@contextmanager
def writing(path: Path, header: Header, form: Format = BACKUP) -> Iterator[Writer]:
    """The file appears once it is whole and on the disk, and only its owner may read it."""
    with (
        atomic_file.replacing(path) as draft,
        gzip.GzipFile("", "wb", compresslevel=3, fileobj=draft) as packed,
    ):
        writer = Writer(packed)
        writer.add({"format": form.name, "version": VERSION, **header.model_dump(mode="json")})
        yield writer
        writer.finish()


def require_writable(path: Path, form: Format = BACKUP) -> None:
    """A mistyped path must not replace the database, its key or a device."""
    if not path.parent.is_dir():
        raise refusal(f"There is no folder {path.parent}.")
    if not os.access(path.parent, os.W_OK):
        raise refusal(f"This user may not write in {path.parent}.")
    if path.exists() and not (path.is_file() and _may_be_replaced(path, form)):
        raise refusal(f"{path} exists and is not a {form.noun}, so it is not replaced.")


def _may_be_replaced(path: Path, form: Format) -> bool:
    with path.open("rb") as file:
        try:
            return _unpacked(file).read(len(form.start)) in (form.start, b"")
        except (EOFError, zlib.error, gzip.BadGzipFile):
            return False


def _unpacked(file: BinaryIO) -> BinaryIO | gzip.GzipFile:
    file.seek(0)
    is_packed = file.read(len(_GZIP)) == _GZIP
    file.seek(0)
    return gzip.GzipFile(fileobj=file, mode="rb") if is_packed else file


class Reader:
    """Each pass starts from the top, and raises at its end unless the checksum is right."""

    def __init__(
        self, file: BinaryIO, on_progress: Callable[[int, int], None], form: Format
    ) -> None:
        self._file = file
        self._form = form
        self._on_progress = on_progress
        with _as_damage(self._form):
            fields = json.loads(next(self._lines()))
            if fields["version"] > VERSION:
                raise too_new(fields["release"])
            self.header = Header.model_validate(fields)

    def header_as(self, kind: type[H]) -> H:
        """For a format whose header has more fields."""
        with _as_damage(self._form):
            return kind.model_validate_json(next(self._lines()))

    def check(self) -> list[Heading]:
        with _as_damage(self._form):
            return [Heading.model_validate_json(line) for line in self._body() if line[:1] == b"{"]

    def batches(self) -> Iterator[tuple[Heading, list[Row]]]:
        """For a file that has passed `check`."""
        lines: list[bytes] = []
        size = 0
        with _as_damage(self._form):
            body = self._body()
            heading = Heading.model_validate_json(next(body))
            for line in body:
                is_heading = line[:1] == b"{"
                if is_heading or size > BATCH_BYTES:
                    yield heading, self._rows(lines)
                    lines, size = [], 0
                if is_heading:
                    heading = Heading.model_validate_json(line)
                else:
                    lines.append(line)
                    size += len(line)
            yield heading, self._rows(lines)

    def _rows(self, lines: list[bytes]) -> list[Row]:
        self._on_progress(self._file.tell(), os.fstat(self._file.fileno()).st_size)
        rows: list[Row] = json.loads(b"[" + b",".join(lines) + b"]")
        return rows

    def _body(self) -> Iterator[bytes]:
        lines = self._lines()
        digest = hashlib.sha256(next(lines))
        for line in lines:
            if line.startswith(b'{"sha256":'):
                if json.loads(line)["sha256"] != digest.hexdigest() or next(lines, None):
                    raise ValueError
                return
            digest.update(line)
            yield line
        raise EOFError

    def _lines(self) -> Iterator[bytes]:
        text = _unpacked(self._file)
        if text.read(len(self._form.start)) != self._form.start:
            raise refusal(f"This is not a file as `{self._form.command}` writes it.")
        text.seek(0)
        while line := text.readline(LONGEST_LINE):
            if not line.endswith(b"\n"):
                raise ValueError if len(line) == LONGEST_LINE else EOFError
            yield line


@contextmanager
def reading(
    path: Path, on_progress: Callable[[int, int], None], form: Format = BACKUP
) -> Iterator[Reader]:
    if not path.is_file():  # A pipe could not be read twice.
        raise refusal(f"{path} is not a regular file." if path.exists() else f"There is no {path}.")
    with path.open("rb") as file:
        yield Reader(file, on_progress, form)


@contextmanager
def _as_damage(form: Format) -> Iterator[None]:
    try:
        yield
    except EOFError:
        raise refusal(f"This {form.noun} is cut short.") from None
    except (ValueError, KeyError, TypeError, RecursionError, zlib.error, gzip.BadGzipFile):
        raise refusal(
            f"This {form.noun} is damaged, or was changed after it was written."
        ) from None
