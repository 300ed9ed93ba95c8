"""This node's copies of uploaded files. Threads fetch them, so a large one delays no run."""

from __future__ import annotations

import hashlib
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tickwork.common.errors import Damaged, Outage, Unstartable
from tickwork.common.loops import Loop
from tickwork.protocol import Gateway
from trigger.node.link import Link

UNUSED_FOR = 7 * 24 * 3600
CHECKSUMS_A_CALL = 500


def purging(link: Link, folder: Path) -> Loop:
    return link.loop(
        "Purging deleted scripts", lambda: purge(link.gateway, folder), link.purge_interval
    )


def purge(gateway: Gateway, folder: Path) -> None:
    """Remove the files whose content has been deleted."""
    cached = [path.name for path in folder.glob("[0-9a-f]" * 64)]
    for checksum in deleted_among(gateway, cached):
        (folder / checksum).unlink(missing_ok=True)


def deleted_among(gateway: Gateway, checksums: list[str]) -> Iterator[str]:
    for start in range(0, len(checksums), CHECKSUMS_A_CALL):
        yield from gateway.deleted_blobs(checksums[start : start + CHECKSUMS_A_CALL])


class Cancelled(Exception):
    """Nothing waits for the download any longer."""


def download(parts: Iterable[bytes], path: Path, check: Callable[[], None] = lambda: None) -> None:
    """The file is named for its checksum, and exists only once it is whole."""
    import tempfile  # Late, as an idle agent has no use for its memory.

    digest = hashlib.sha256()
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
        for part in parts:
            check()
            digest.update(part)
            draft.write(part)
        if digest.hexdigest() != path.name:
            raise Damaged("its stored content does not match its checksum")
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):  # A thread of the session before may have been quicker.
            os.link(draft.name, path)


@dataclass
class _Fetch:
    token: str  # Of the attempt in whose name it is made.
    is_done: bool = False
    error: str = ""


class FileCache:
    def __init__(self, link: Link, session: str, folder: Path, wake: Callable[[], None]) -> None:
        self._link = link
        self._session = session
        self._folder = folder
        self._wake = wake
        self._fetches: dict[Path, _Fetch] = {}
        self._backoff = link.backoff("Fetching scripts")

    def path_of(self, token: str, checksum: str) -> Path | None:
        """The file, or None while it is on its way. Raises `Unstartable` if it cannot be kept."""
        path = self._folder / checksum
        if (fetch := self._fetches.get(path)) and fetch.is_done:
            del self._fetches[path]
            # Another attempt's fetch may have been refused only as that attempt has ended.
            if fetch.error and fetch.token == token:
                raise Unstartable(f"cannot fetch its script: {fetch.error}")
        try:
            os.utime(path)
        except FileNotFoundError:
            if path not in self._fetches:
                self._fetches[path] = fetch = _Fetch(token)
                threading.Thread(target=self._fetch, args=(path, fetch), daemon=True).start()
            return None
        return path

    def _fetch(self, path: Path, fetch: _Fetch) -> None:
        try:
            self._folder.mkdir(exist_ok=True)
            self._drop_unused()
            download(self._link.gateway.get_blob(self._session, fetch.token, path.name), path)
            self._backoff.succeed()
        except Outage as error:
            self._backoff.fail(error)
            time.sleep(self._backoff.wait)  # The next look finds no file, and fetches again.
        except Exception as error:
            fetch.error = str(error) or type(error).__name__
        finally:
            self._link.release()
            fetch.is_done = True
            self._wake()

    def _drop_unused(self) -> None:
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < time.time() - UNUSED_FOR:
                    path.unlink()
