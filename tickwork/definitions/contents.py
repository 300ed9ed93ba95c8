"""The scripts of a file of definitions: inline, or in files beside it."""

import base64
import hashlib
import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from tickwork.common.suggestions import did_you_mean
from tickwork.spec import yaml_text
from tickwork.spec.definition_file import ScriptEntry


@dataclass(frozen=True)
class Content:
    sha256: str
    size: int = 0
    holder: Path | bytes | None = None  # None if only the server has it.

    def open(self) -> IO[bytes]:
        return _open(self.holder or b"")


def _open(holder: Path | bytes) -> IO[bytes]:
    return holder.open("rb") if isinstance(holder, Path) else io.BytesIO(holder)


def declare_neighbours(document: yaml_text.Document, folder: Path) -> None:
    """Turn each `script:` that is a path into a script's name, and an item of `scripts`."""
    entries = document.data.setdefault("scripts", [])
    if not isinstance(entries, list):
        return
    seen = [entry.get("name") for entry in entries if isinstance(entry, dict)]
    for path, job in jobs_in(document.data.get("tasks"), ("tasks",)):
        given = job.get("script")
        if not isinstance(given, str) or not ("/" in given or _is_file(folder / given)):
            continue
        if given not in seen:
            seen.append(given)
            document.lines["scripts", len(entries)] = document.line_of(*path, "script")
            entries.append({"name": Path(given).name, "file": given})
        job["script"] = Path(given).name


def jobs_in(items: object, path: yaml_text.Path) -> Iterator[tuple[yaml_text.Path, dict[str, Any]]]:
    for index, item in enumerate(items if isinstance(items, list) else []):
        if isinstance(item, dict):
            yield (*path, index), item
            yield from jobs_in(item.get("steps"), (*path, index, "steps"))


def content_of(entry: ScriptEntry, folder: Path) -> Content:
    """Raises `ValueError`."""
    if entry.sha256:
        return Content(entry.sha256)
    holder = _holder_of(entry, folder)
    try:
        with _open(holder) as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
            size = file.seek(0, io.SEEK_END)
    except OSError as error:
        raise ValueError(f"Cannot read {entry.file}: {error.strerror}.") from None
    if not size:
        raise ValueError("The script is empty.")
    return Content(checksum, size, holder)


def _holder_of(entry: ScriptEntry, folder: Path) -> Path | bytes:
    if entry.file is not None:
        if not _is_file(path := folder / entry.file):
            guess = did_you_mean(path.name, files_in(path.parent))
            raise ValueError(f"There is no file {path}.{guess}")
        return path
    if entry.text is not None:
        return entry.text.encode()
    try:
        return base64.b64decode("".join((entry.base64 or "").split()), validate=True)
    except ValueError:
        raise ValueError("This is not base64.") from None


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # Such as a name that is too long.
        return False


def files_in(folder: Path) -> list[str]:
    try:
        return [path.name for path in folder.iterdir() if _is_file(path)]
    except (OSError, ValueError):
        return []
