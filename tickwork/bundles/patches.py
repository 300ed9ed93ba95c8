"""What `tickwork apply` uploads: how a tree differs from one that the server has.

It is gzip. Each line is JSON: the path of an entry that is gone, or an entry and whether its
content follows the line. Content that the server has, under whatever path, is not sent.
"""

import gzip
import json
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import IO, Annotated

from pydantic import Field, TypeAdapter, ValidationError

from tickwork.bundles import differences, rules
from tickwork.bundles.files import Files, Part, Readable, blocks_of
from tickwork.bundles.manifest import Entry, Kind

DAMAGED = "This is not what `tickwork apply` sends, or it is cut short."

_LONGEST_LINE = 16 * rules.MAX_PATH_BYTES
_Line = str | tuple[str, Kind, Annotated[int, Field(ge=0)], str, str, bool]


def write(files: Files, base: Sequence[Entry], target: IO[bytes]) -> None:
    known = {entry.sha256 for entry in base} | {""}
    with gzip.GzipFile(fileobj=target, mode="wb", compresslevel=1) as stream:
        for path, _, entry in differences.between(base, files.entries):
            follows = entry is not None and entry.sha256 not in known
            stream.write(json.dumps([*entry, follows] if entry else path).encode() + b"\n")
            if entry and follows:
                known.add(entry.sha256)
                stream.writelines(files.read(entry))


def read(patch: Readable, base: Sequence[Entry], files: Files) -> None:
    """Fill `files`, but for the content that `base` has. Raises `Invalid` or `TooLarge`."""
    entries = {entry.path: entry for entry in base}
    try:
        for path, entry in _changes(patch, {each.sha256: each.size for each in base}, files):
            entries.pop(path, None)
            entries |= {path: entry} if entry else {}
    except (EOFError, zlib.error, gzip.BadGzipFile, ValidationError):
        raise rules.refusal(DAMAGED) from None
    files.entries = rules.checked(list(entries.values()))


def _changes(
    patch: Readable, sizes: dict[str, int], files: Files
) -> Iterator[tuple[str, Entry | None]]:
    stream = gzip.GzipFile(fileobj=patch, mode="rb")  # type: ignore[call-overload]
    lines: TypeAdapter[_Line] = TypeAdapter(_Line)
    added, removed = rules.Tally(), rules.Tally()
    for text in iter(partial(stream.readline, _LONGEST_LINE), b""):
        if isinstance(line := lines.validate_json(text), str):
            removed.add(line)
            yield line, None
            continue
        entry, follows = Entry(*line[:5]), line[5]
        added.add(entry.path + entry.target, size=entry.size, is_file=entry.kind != "folder")
        if follows:
            if files.keep(blocks_of(Part(stream, entry.size))) != (entry.size, entry.sha256):
                raise rules.refusal(DAMAGED)
            sizes[entry.sha256] = entry.size
        _require_sound(entry, sizes)
        yield entry.path, entry


def _require_sound(entry: Entry, sizes: dict[str, int]) -> None:
    if entry.kind in ("file", "program"):
        is_sound = entry.sha256 and sizes.get(entry.sha256) == entry.size and not entry.target
    else:
        target = rules.clean_text(entry.target) if entry.kind == "link" else ""
        is_sound = entry == Entry(entry.path, entry.kind, target=target)
    if not (is_sound and entry.path and rules.clean_path(f"./{entry.path}") == entry.path):
        raise rules.refusal(f"The entry {rules.shown(entry.path)} makes no sense. {DAMAGED}")
