"""Fetching one attempt's version of a bundle into the cache, where it is held until the end."""

from __future__ import annotations

import fcntl
import hashlib
import os
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path

from tickwork.bundles.manifest import Manifest
from tickwork.common.errors import Damaged
from tickwork.protocol import Assignment, Gateway
from trigger.node.file_cache import Cancelled, download
from trigger.runner.bundles.cache import Cache


class BundleDownload:
    def __init__(
        self, gateway: Gateway, session: str, assignment: Assignment, cache: Cache
    ) -> None:
        assert assignment.bundle
        self.token = assignment.token
        self._bundle = assignment.bundle
        self._cache = cache
        self._get_blob = partial(gateway.get_blob, session, self.token)
        self._of_project = f"bundle-{assignment.project[1] if assignment.project else 'default'}-"
        self.entry = cache.hold(self._of_project + self._bundle.manifest)
        self.is_done = self.entry.record() is not None
        self.is_cancelled = False
        self.error = ""
        self._writing = threading.Lock()

    def go_on(self) -> None:
        """One attempt fetches at a time. The next finds all there, or goes on where it stopped."""
        with self._writing, suppress(Cancelled):
            self._check()
            self.entry.files.mkdir(0o700, exist_ok=True)
            turn = os.open(self.entry.files, os.O_RDONLY)
            try:
                fcntl.flock(turn, fcntl.LOCK_EX)
                if self.entry.record() is None:
                    self._fetch()
            finally:
                os.close(turn)

    def remove(self) -> None:
        """Call once it is cancelled. A whole version stays in the cache."""
        with self._writing:
            self.entry.release()

    def _fetch(self) -> None:
        versions = sorted(self._cache.folder.glob(f"{self._of_project}*/files"))
        manifest = Manifest.parse(self._provide(self._bundle.manifest, versions).read_bytes())
        if manifest.digest != self._bundle.digest:
            raise Damaged("its files do not match its digest")
        for pack in manifest.packs:  # Before the version that has them is evicted.
            self._reuse(pack.sha256, versions)
        size = sum(pack.size for pack in manifest.packs)
        self._cache.trim(room=size)
        for pack in manifest.packs:
            if not self._path_of(pack.sha256).exists():
                self._download(pack.sha256)
        self.entry.complete({"size": size, "bundle": self._bundle.manifest})

    def _provide(self, checksum: str, versions: list[Path]) -> Path:
        if not self._reuse(checksum, versions):
            self._download(checksum)
        return self._path_of(checksum)

    def _reuse(self, checksum: str, versions: list[Path]) -> bool:
        """Take what an earlier try has fetched, or another version of the same project has."""
        path = self._path_of(checksum)
        for folder in (self.entry.files, *versions):
            self._check()
            with suppress(FileNotFoundError):
                if folder != self.entry.files:
                    os.link(folder / checksum, path)
                if hashlib.sha256(path.read_bytes()).hexdigest() == checksum:
                    return True
                path.unlink()
        return False

    def _download(self, checksum: str) -> None:
        self._check()
        download(self._get_blob(checksum), self._path_of(checksum), self._check)

    def _path_of(self, checksum: str) -> Path:
        if not checksum.isalnum():
            raise Damaged("its list of files is not valid")
        return self.entry.files / checksum

    def _check(self) -> None:
        if self.is_cancelled:
            raise Cancelled
