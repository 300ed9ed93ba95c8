"""This node's copies of uploaded scripts. Threads fetch them, so a large one delays no run."""

import hashlib
import os
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from django.db import connection

from tickwork.common.errors import Unstartable
from tickwork.core.db.database import OUTAGES, batches
from tickwork.core.db.loops import Loop
from tickwork.core.definitions import scripts
from tickwork.core.models import Blob, Project

UNUSED_FOR = 7 * 24 * 3600
OUTAGE_RETRY_DELAY = 1.0
PURGE_INTERVAL = 10


def purging(folder: Path) -> Loop:
    return Loop("Purging deleted scripts", lambda: purge(folder), PURGE_INTERVAL)


def purge(folder: Path) -> None:
    """Remove the files whose content the database no longer has."""
    for paths in batches(list(folder.glob("[0-9a-f]" * 64))):
        # With the projects named, the index of checksums can be used.
        blobs = Blob.objects.filter(project__in=Project.objects.all())
        known = blobs.filter(checksum__in=[path.name for path in paths])
        for name in {path.name for path in paths}.difference(
            known.values_list("checksum", flat=True)
        ):
            (folder / name).unlink(missing_ok=True)


class ScriptCache:
    def __init__(self, folder: Path, wake: Callable[[], None]) -> None:
        self._folder = folder
        self._wake = wake
        self._fetches: dict[Path, Future[None]] = {}

    def path_of(self, blob: Blob) -> Path | None:
        """The file, or None while it is on its way. Raises `Unstartable` if it cannot be kept."""
        if blob.checksum is None:
            raise Unstartable("its script has been deleted")
        path = self._folder / blob.checksum
        if (fetch := self._fetches.get(path)) and fetch.done():
            self._fetches.pop(path).result()
        try:
            os.utime(path)
        except FileNotFoundError:
            if path not in self._fetches:
                self._fetches[path] = fetch = Future()
                threading.Thread(target=self._fetch, args=(blob, path, fetch), daemon=True).start()
            return None
        return path

    def _fetch(self, blob: Blob, path: Path, fetch: Future[None]) -> None:
        try:
            self._folder.mkdir(exist_ok=True)
            self._drop_unused()
            self._download(blob, path)
        except OUTAGES:
            time.sleep(OUTAGE_RETRY_DELAY)  # The next look finds no file, and fetches again.
        except Exception as error:
            fetch.set_exception(Unstartable(f"cannot fetch its script: {error}"))
        finally:
            connection.close()
            if not fetch.done():
                fetch.set_result(None)
            self._wake()

    def _download(self, blob: Blob, path: Path) -> None:
        digest = hashlib.sha256()
        with tempfile.NamedTemporaryFile(dir=self._folder) as draft:
            for part in scripts.content(blob.pk):
                digest.update(part)
                draft.write(part)
            if digest.hexdigest() != blob.checksum:
                raise OSError("its content in the database does not match its checksum")
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)

    def _drop_unused(self) -> None:
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < time.time() - UNUSED_FOR:
                    path.unlink()
