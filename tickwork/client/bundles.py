"""Bundles: named, versioned trees of files."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import IO

from tickwork.client.base import BaseClient
from tickwork.client.errors import BadSetting
from tickwork.client.records import Record
from tickwork.common.errors import Invalid, TooLarge

# The server unpacks and stores an upload before it answers.
UPLOAD_TIMEOUT = 1800

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Bundle(Record):
    name: str
    version: int
    digest: str
    files: int
    size: int
    uploaded_by: str
    uploaded_at: datetime


@dataclass(frozen=True)
class BundleFile(Record):
    path: str
    kind: str
    size: int
    sha256: str | None
    target: str | None


@dataclass(frozen=True)
class BundleFiles(Bundle):
    items: list[BundleFile]


class BundleCalls(BaseClient):
    def bundles(self) -> Iterator[Bundle]:
        return map(Bundle.of, self.paged(self.in_project("bundles")))

    def bundle_versions(self, name: str) -> Iterator[Bundle]:
        return map(Bundle.of, self.paged(self.in_project("bundles", name, "versions")))

    def bundle_files(self, name: str, *, version: int | None = None) -> BundleFiles:
        """A version with its files; by default the latest."""
        path = self.in_project("bundles", name, "files")
        return BundleFiles.of(self.request("GET", path, params={"version": version}))

    def upload_bundle(
        self, name: str, path: str | PathLike[str], *, on_progress: Progress | None = None
    ) -> Bundle:
        """Store an archive, or a folder without what it ignores, unless it equals the latest."""
        target = self.in_project("bundles", name)
        with _as_archive(Path(path)) as file:
            content = file if file.seekable() else file.read()  # A pipe cannot be read again.
            answer = self.request(
                "PUT", target, content=content, on_progress=on_progress, timeout=UPLOAD_TIMEOUT
            )
        return Bundle.of(answer)

    def download_bundle(self, name: str, into: IO[bytes], *, version: int | None = None) -> None:
        """Write a version to an empty, seekable file, as a tar.gz."""
        self.download(self.in_project("bundles", name, *_which(version)), into)

    def download_bundle_file(
        self, name: str, path: str, into: IO[bytes], *, version: int | None = None
    ) -> None:
        """The same, for one of its files."""
        query = {"path": path, "version": version}
        self.download(self.in_project("bundles", name, "file"), into, params=query)

    def restore_bundle(self, name: str, version: int) -> Bundle:
        """Store that version's files as a new version, unless they equal the latest."""
        path = self.in_project("bundles", name, *_which(version), "restore")
        return Bundle.of(self.request("POST", path))

    def delete_bundle(self, name: str, *, version: int | None = None) -> None:
        """The whole bundle, or one old version."""
        self.request("DELETE", self.in_project("bundles", name, *_which(version)))


def _which(version: int | None) -> tuple[str, ...]:
    return () if version is None else ("versions", f"{version:d}")


@contextmanager
def _as_archive(path: Path) -> Iterator[IO[bytes]]:
    if not path.is_dir():
        with path.open("rb") as file:
            yield file
        return
    from tickwork.bundles import archives, folders, rules
    from tickwork.bundles.files import Files

    with Files() as files, tempfile.TemporaryFile() as archive:
        try:
            folders.read(path, files)
            archive.writelines(archives.write("bundle", files.entries, files.read, 0))
        except (Invalid, TooLarge) as refusal:
            raise BadSetting(f"{path}: {rules.problem_of(refusal)}") from None
        yield archive
