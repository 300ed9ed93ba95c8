"""Taking what a task has left in TICKWORK_ARTIFACTS into the node's folder, to be sent from there.

The runner may be root, and the task decides what is in its folder. So no path is resolved twice,
and no file is taken that the task's user could not have read.
"""

from __future__ import annotations

import itertools
import json
import os
import stat
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

from tickwork.common import artifact_rules
from trigger.runner import journal
from trigger.runner.masking.file_search import FileSearch
from trigger.runner.masking.masker import Masker
from trigger.runner.protocol import Ended
from trigger.runner.starts.workspace import remove_folder

MOST_ENTRIES = 10 * artifact_rules.MOST_FILES  # Folders and links count too.
NAMES_SHOWN = 5
_BLOCK = 256 * 1024
_CAREFULLY = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY


class File(NamedTuple):
    name: str
    size: int
    checksum: str
    is_output: bool = False
    holds_secret: bool = False


class Spool:
    """An attempt's artifacts and its result. They outlive the runner, until both are stored."""

    def __init__(self, node_folder: Path, token: str) -> None:
        self.token = token
        self.folder = node_folder / "artifacts" / token

    @classmethod
    def all_in(cls, node_folder: Path) -> list[Spool]:
        return [cls(node_folder, path.name) for path in node_folder.glob("artifacts/*")]

    def path_of(self, number: int) -> Path:
        return self.folder / str(number)

    def write_files(self, files: list[File]) -> None:
        (self.folder / "files.json").write_text(json.dumps(files))

    def files(self) -> list[File]:
        return [File(*each) for each in json.loads((self.folder / "files.json").read_text())]

    def write_ended(self, ended: Ended) -> None:
        (self.folder / "ended.json").write_bytes(journal.line_of({"kind": "ended", **vars(ended)}))

    def ended(self) -> Ended | None:
        with suppress(OSError):
            if isinstance(entry := journal.parse((self.folder / "ended.json").read_bytes()), Ended):
                return entry
        return None


class Collection:
    """It keeps all that it can. `error` says why it has not kept everything."""

    def __init__(
        self, spool: Spool, uid: int | None, masker: Masker, *, withholds_all: bool = False
    ) -> None:
        self.spool = spool
        self.files: list[File] = []
        self.error = ""
        self._uid = uid
        self._masker = masker
        self._search = FileSearch(masker)
        self._withholds_all = withholds_all
        self._skipped: list[str] = []
        self._entries_left = MOST_ENTRIES

    @property
    def notice(self) -> str:
        """For the log."""
        if not self._skipped:
            return ""
        more = ", ..." if len(self._skipped) > NAMES_SHOWN else ""
        names = ", ".join(self._skipped[:NAMES_SHOWN])
        return f"Links and special files are not kept as artifacts: {names}{more}"

    def add_output(self, name: str, value: str) -> None:
        """A list that is too long to go with the result is sent ahead of it, as artifacts are."""
        import hashlib  # It would add megabytes to every runner.

        content = value.encode()
        self._next_path().write_bytes(content)
        self.files.append(File(name, len(content), hashlib.sha256(content).hexdigest(), True))

    def take(self, path: str) -> Collection:
        """The task cannot have replaced the folder above this one."""
        above, _, name = path.rpartition("/")
        try:
            parent = os.open(above, _CAREFULLY | os.O_DIRECTORY)
            try:
                with suppress(FileNotFoundError):  # A task may remove the folder.
                    self._take_entry(parent, name, b"")
            finally:
                os.close(parent)
            if self.files:
                self.spool.write_files(self.files)
        except (OSError, RecursionError) as error:
            self.files, self.error = [], getattr(error, "strerror", "folders are nested too deeply")
            remove_folder(self.spool.folder)
        return self

    def added_to(self, ended: Ended, masked_error: str) -> Ended:
        ended = replace(ended, has_artifacts=bool(self.files), artifacts_error=masked_error)
        try:
            if self.files:
                self.spool.write_ended(ended)
        except OSError as error:
            # Only the journal can keep the result now, and it ships none that has artifacts.
            remove_folder(self.spool.folder)
            return replace(ended, has_artifacts=False, artifacts_error=error.strerror or str(error))
        return ended

    def _take_entry(self, parent: int, entry: str, path: bytes) -> None:
        name = artifact_rules.name_of(path) or entry
        kind = stat.S_IFMT(os.lstat(entry, dir_fd=parent).st_mode)
        if kind not in (stat.S_IFDIR, stat.S_IFREG):  # Merely opening a device may act on it.
            self._skipped.append(name)
        elif not artifact_rules.is_name(name):
            self._fail(f"the name {name[:60]}... is too long")
        elif self._masker.finds_secret_in(name):  # Every viewer sees the names.
            self._fail("the name of one holds the value of a secret")
        else:
            descriptor = os.open(entry, _CAREFULLY, dir_fd=parent)
            try:
                self._take_open(descriptor, path, name)
            finally:
                os.close(descriptor)

    def _take_open(self, descriptor: int, path: bytes, name: str) -> None:
        status = os.fstat(descriptor)  # It may have been replaced since the first look.
        is_folder = stat.S_ISDIR(status.st_mode)
        for_all = stat.S_IROTH | (stat.S_IXOTH if is_folder else 0)
        if status.st_uid != self._uid and status.st_mode & for_all != for_all:
            self._fail(f"{name} is another user's, and not everybody may read it")
        elif is_folder:
            self._take_folder(descriptor, path)
        elif stat.S_ISREG(status.st_mode):
            self._take_file(descriptor, name, status)

    def _take_folder(self, folder: int, path: bytes) -> None:
        with os.scandir(folder) as listing:
            entries = [each.name for each in itertools.islice(listing, self._entries_left + 1)]
        if len(entries) > self._entries_left:
            self._fail(f"there are more than {MOST_ENTRIES:,} files, folders and links")
            entries.pop()
        self._entries_left -= len(entries)
        for entry in sorted(entries):
            inner = (path and path + b"/") + os.fsencode(entry)
            try:
                self._take_entry(folder, entry, inner)
            except OSError as error:
                self._fail(f"{artifact_rules.name_of(inner)}: {error.strerror}")

    def _take_file(self, descriptor: int, name: str, status: os.stat_result) -> None:
        if len(self.files) == artifact_rules.MOST_FILES:
            self._fail(artifact_rules.TOO_MANY)
        elif sum(file.size for file in self.files) + status.st_size > artifact_rules.MOST_BYTES:
            self._fail(artifact_rules.TOO_LARGE)
        else:
            target = self._next_path()
            try:
                size, checksum = _keep(descriptor, status, target)
                holds_secret = self._withholds_all or self._search.may_hold_secret(target)
                self.files.append(File(name, size, checksum, holds_secret=holds_secret))
            except OSError:
                target.unlink(missing_ok=True)
                raise

    def _next_path(self) -> Path:
        self.spool.folder.parent.mkdir(mode=0o700, exist_ok=True)
        self.spool.folder.mkdir(exist_ok=True)
        return self.spool.path_of(len(self.files))

    def _fail(self, why: str) -> None:
        self.error = self.error or why


def _keep(descriptor: int, status: os.stat_result, target: Path) -> tuple[int, str]:
    """Return its size and checksum."""
    # A file that has another name too may still change, so that one is copied.
    if status.st_nlink == 1 and _link(descriptor, target):
        return _read(descriptor, status.st_size, None)
    with target.open("xb") as copy:
        return _read(descriptor, status.st_size, copy)


def _link(descriptor: int, target: Path) -> bool:
    try:
        # Only given a descriptor, which is not used here, does Python follow the link in /proc.
        os.link(f"/proc/self/fd/{descriptor}", target, src_dir_fd=descriptor, follow_symlinks=True)
    except OSError:  # It is on another file system.
        return False
    return True


def _read(descriptor: int, most: int, copy: BinaryIO | None) -> tuple[int, str]:
    import hashlib  # It would add megabytes to every runner.

    digest, size = hashlib.sha256(), 0
    while block := os.read(descriptor, min(_BLOCK, most - size)):
        digest.update(block)
        size += len(block)
        if copy:
            copy.write(block)
    return size, digest.hexdigest()
