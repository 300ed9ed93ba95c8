"""The bundles of files of definitions: folders or archives beside them."""

import base64
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tickwork.bundles import archives, folders, rules
from tickwork.bundles.files import Files
from tickwork.bundles.manifest import digest_of
from tickwork.common import names
from tickwork.common.digests import digest
from tickwork.common.errors import Invalid, TooLarge
from tickwork.common.suggestions import did_you_mean
from tickwork.definitions import contents, sources
from tickwork.spec import yaml_text
from tickwork.spec.definition_file import BundleEntry
from tickwork.spec.yaml_text import Document

ProgressBar = Callable[[str], AbstractContextManager[Callable[[int, int], None] | None]]


@dataclass(frozen=True)
class BundleContent:
    digest: str
    files: Files | None = None  # None if only the server has them.
    paths: list[Path] = field(default_factory=list)  # What was read.


def declare_neighbours(documents: Sequence[tuple[Document, Path]]) -> None:
    """Turn each `bundle:` that is a path into a bundle's name, and an item of `bundles`.

    Each document comes with its folder.
    """
    declared = [(entry, folder) for doc, folder in documents for entry in _entries(doc)]
    taken = [entry.get("name") for entry, _ in declared]
    uses = [
        (document, place, job, _located(folder, job["bundle"]), folder)
        for document, folder in documents
        for place, job in _jobs(document)
        if job["bundle"] not in taken and _is_path(job["bundle"], folder)
    ]
    named = {_located(f, e["path"]): e.get("name") for e, f in declared if _has_path(e)}
    unnamed = {(path, folder) for *_, path, folder in uses if path not in named}
    named |= _names_for(unnamed, taken)
    for document, place, job, path, _ in uses:
        entries = document.data.setdefault("bundles", [])
        if isinstance(entries, list) and all(
            e.get("name") != named[path] for e in _entries(document)
        ):
            document.lines["bundles", len(entries)] = document.line_of(*place, "bundle")
            entries.append({"name": named[path], "path": job["bundle"]})
    # Only now, as YAML's anchors let several jobs be one mapping.
    for _, _, job, path, _ in uses:
        job["bundle"] = named[path]


def _entries(document: Document) -> list[dict[str, Any]]:
    entries = document.data.get("bundles")
    return [each for each in entries if isinstance(each, dict)] if isinstance(entries, list) else []


def _has_path(entry: dict[str, Any]) -> bool:
    return isinstance(entry.get("path"), str) and "\0" not in entry["path"]


def _jobs(document: Document) -> Iterator[tuple[yaml_text.Path, dict[str, Any]]]:
    """The tasks, steps and defaults that give a bundle."""
    for place, job in contents.jobs_in(document.data.get("tasks"), ("tasks",)):
        for own_place, fields in ((place, job), ((*place, "defaults"), job.get("defaults"))):
            if isinstance(fields, dict) and isinstance(fields.get("bundle"), str):
                yield own_place, fields


def _is_path(given: str, folder: Path) -> bool:
    if names.is_name(given):
        is_archive = given.lower().endswith(archives.SUFFIXES) and (folder / given).is_file()
        return is_archive or (folder / given).is_dir()
    return given.isprintable() and bool(given.strip())


def _located(folder: Path, given: str) -> Path:
    """Absolute. A link at its end stays, so that `./current` keeps its name."""
    path = folder / given.replace("\\", "/")
    return path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name


def _names_for(uses: set[tuple[Path, Path]], taken: Sequence[object]) -> dict[Path, str]:
    """A name for each path, which is given with the folder of a file that uses it."""
    parts: dict[Path, tuple[str, ...]] = {}
    for path, folder in sorted(uses):
        parts.setdefault(path, _parts_of_name(path, folder.resolve()))
    for lengthen in (_with_parent, _with_parent, _with_hash):
        counts = Counter(map(_as_name, parts.values()))
        for path, own in parts.items():
            if counts[_as_name(own)] > 1 or _as_name(own) in taken:
                parts[path] = lengthen(path, own)
    return {path: _as_name(own) for path, own in parts.items()}


def _parts_of_name(path: Path, folder: Path) -> tuple[str, ...]:
    """Its path in the repository, which is the same in every clone and for no other folder."""
    if (top := folders.repository_of(path)) == path:
        return (sources.repository_name(path),)
    top = top or (folder if path.parent.is_relative_to(folder) else path.parent)
    return path.relative_to(top).parts


def _with_parent(path: Path, parts: tuple[str, ...]) -> tuple[str, ...]:
    return (*path.parts[-len(parts) - 1 : -len(parts)], *parts)


def _with_hash(path: Path, parts: tuple[str, ...]) -> tuple[str, ...]:
    return (*parts, digest(str(path))[:8])


def _as_name(parts: tuple[str, ...]) -> str:
    text = archives.without_suffix("-".join(parts))
    if names.is_name(text):
        return text
    readable = re.sub(r"[^A-Za-z0-9._-]+", "_", text)[-100:].lstrip("._-") or "bundle"
    return f"{readable}-{digest(text)[:8]}"


class Reader:
    """It reads each folder once, however many files name it."""

    def __init__(self, progress_bar: ProgressBar | None = None) -> None:
        self._progress_bar: ProgressBar = progress_bar or (lambda label: nullcontext())
        self._known: dict[Path, BundleContent] = {}

    def content_of(self, entry: BundleEntry, folder: Path) -> BundleContent:
        """Raises `ValueError`."""
        if entry.digest:
            return BundleContent(entry.digest)
        try:
            if entry.path is None:
                return _of_base64(entry.base64 or "")
            if (path := _located(folder, entry.path)) not in self._known:
                self._known[path] = self._of_path(path, folder, entry)
            return self._known[path]
        except (Invalid, TooLarge) as refusal:
            problem = rules.problem_of(refusal)
            is_folder = entry.path and _located(folder, entry.path).is_dir()
            if is_folder and problem not in (folders.ALL_IGNORED, rules.EMPTY):
                problem += " A line in .tickworkignore leaves a path out."
            raise ValueError(problem) from None
        except OSError as error:
            raise ValueError(f"Cannot read {error.filename}: {error.strerror}.") from None

    def _of_path(self, path: Path, folder: Path, entry: BundleEntry) -> BundleContent:
        files, paths = Files(), [path]
        if path.is_dir():
            with self._progress_bar(f"Reading {entry.name}") as report:
                paths = folders.read(path, files, named_in=folder, on_progress=report)
        elif path.is_file():
            with path.open("rb") as archive:
                archives.read(archive, files)
        else:
            guess = did_you_mean(path.name, folders_in(path.parent))
            raise ValueError(f"There is no folder {folder / str(entry.path)}.{guess}")
        return BundleContent(digest_of(files.entries), files, paths)


def _of_base64(text: str) -> BundleContent:
    try:
        data = base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise ValueError("This is not base64.") from None
    archives.read(io.BytesIO(data), files := Files())
    return BundleContent(digest_of(files.entries), files)


def folders_in(folder: Path) -> list[str]:
    try:
        return [path.name for path in folder.iterdir() if path.is_dir()]
    except OSError:
        return []
