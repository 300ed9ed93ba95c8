"""Finding the paths that match a watch's patterns."""

# pathlib would be most of what a look at a large folder costs.
# ruff: noqa: PTH116

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tickwork.common import file_patterns
from trigger.watcher.stamps import stamp_of

MOST_FOLDERS = 10_000


class Match(NamedTuple):
    path: str
    inode: int | None  # As its folder lists it, which costs no further call.
    settle: float


class _Stamp(NamedTuple):
    identity: tuple[int, int]  # Its device and its inode.
    text: str


class Folders:
    def __init__(
        self, patterns: Sequence[tuple[str, float]], user: str, pulse: Callable[[], None]
    ) -> None:
        """`pulse` is called after everything that could have hung."""
        self.problems: dict[str, str] = {}  # By the folder that could not be read, with a last /.
        self._patterns = [(file_patterns.parts(pattern), settle) for pattern, settle in patterns]
        self._user = user
        self._pulse = pulse
        self._stamps: dict[str, _Stamp | None] = {}

    def have_changed(self) -> bool:
        """Whether a name has come or gone since the last `matches`. Coarse times may hide that."""
        return any(self._stamp(folder) != stamp for folder, stamp in self._stamps.items())

    def identities(self) -> dict[str, tuple[int, int]]:
        """Of the folders that the last `matches` read, and that still are what they were then."""
        return {
            folder: then.identity
            for folder, then in self._stamps.items()
            if then and (now := self._stamp(folder)) and now.identity == then.identity
        }

    def matches(self) -> Iterator[Match]:
        self.problems, self._stamps = {}, {}
        for parts, settle in self._patterns:
            fixed = 0
            while fixed < len(parts) - 1 and not file_patterns.has_wildcard(parts[fixed]):
                fixed += 1
            top = "/".join(["", *parts[:fixed], ""])
            yield from self._below(top, parts[fixed:], settle, must_exist=True)

    def note(self, folder: str, error: OSError) -> None:
        shown = file_patterns.readable(folder.rstrip("/") or "/")
        if isinstance(error, FileNotFoundError):
            self.problems[folder] = f"the folder {shown} does not exist"
        else:
            self.problems[folder] = (
                f"the user {self._user} cannot read the folder {shown}: {error.strerror}"
            )

    def _below(
        self, folder: str, parts: list[str], settle: float, *, must_exist: bool = False
    ) -> Iterator[Match]:
        if len(self._stamps) >= MOST_FOLDERS:
            self.problems["/"] = f"its patterns match more than {MOST_FOLDERS:,} folders"
            return
        self._stamps.setdefault(folder, self._stamp(folder))
        part, *rest = parts
        try:
            for name, inode in self._names(folder, part, only_folders=bool(rest)):
                if rest:
                    yield from self._below(f"{folder}{name}/", rest, settle)
                else:
                    yield Match(folder + name, inode, settle)
        except OSError as error:
            if must_exist or not isinstance(error, (FileNotFoundError, NotADirectoryError)):
                self.note(folder, error)

    def _names(
        self, folder: str, part: str, *, only_folders: bool
    ) -> Iterator[tuple[str, int | None]]:
        if not file_patterns.has_wildcard(part):  # Then the folder need not let itself be listed.
            os.stat(folder)
            yield part, None
            return
        fits = file_patterns.matcher(part)
        with os.scandir(folder) as entries:
            for entry in entries:
                self._pulse()
                if fits(entry.name) and not (only_folders and entry.is_file(follow_symlinks=False)):
                    yield entry.name, entry.inode()

    def _stamp(self, folder: str) -> _Stamp | None:
        try:
            status = os.stat(folder)
        except OSError:
            return None
        finally:
            self._pulse()
        return _Stamp((status.st_dev, status.st_ino), stamp_of(status))
