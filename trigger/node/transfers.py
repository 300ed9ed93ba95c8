"""Fetching an attempt's bundle and inputs, and sending its artifacts, each in a thread."""

from __future__ import annotations

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from tickwork.common.errors import Outage, TickworkError, TooFast, Unstartable
from tickwork.protocol import AccessEnded, Assignment, StatusUpdate
from trigger.node.artifact_upload import ArtifactUpload
from trigger.node.bundle_download import BundleDownload
from trigger.node.input_download import InputDownload
from trigger.node.link import Link
from trigger.runner import abandoned
from trigger.runner.artifacts import Spool
from trigger.runner.bundles.cache import Cache
from trigger.runner.protocol import Ended
from trigger.runner.starts.workspace import remove_folder

logger = logging.getLogger(__name__)

FETCHING_WAITS = "Its files cannot be fetched just now. Its node keeps trying."
SENDING_WAITS = "It has ended, but its artifacts cannot be stored just now. Its node keeps trying."


class Transfers:
    """The main loop calls all of these. An upload goes on when the runner is replaced."""

    def __init__(self, link: Link, node_folder: Path, wake: Callable[[], None]) -> None:
        self._link = link
        self._node_folder = node_folder
        self._wake = wake
        self._session = ""
        self._downloads: dict[str, InputDownload] = {}
        self._bundles: dict[str, BundleDownload] = {}
        self._uploads: set[str] = set()  # Until their results are stored.
        self._sending: set[str] = set()
        self._abandoned: set[Path] = set()  # The workspaces of killed runners that it has taken up.
        self._unstarted: list[Callable[[], object]] = []
        self._reports: deque[Ended | StatusUpdate] = deque()

    def begin_session(self, session: str, held: Collection[str]) -> None:
        """Take up what an earlier process or runner has left. This one reports on `held` itself."""
        self._session = session
        for token in [*self._downloads, *self._bundles]:
            self.drop_downloads(token)
        for folder in self._node_folder.glob("inputs/*"):
            if folder.name.partition(".")[0] not in held:
                remove_folder(folder)
        for spool in Spool.all_in(self._node_folder):
            if spool.token in held or spool.token in self._uploads:
                continue
            if ended := spool.ended():
                self.send_artifacts(ended)
            else:
                remove_folder(spool.folder)
        for workspace in set(abandoned.workspaces(self._node_folder)) - self._abandoned:
            left = [
                a for a in abandoned.attempts_in(workspace) if a.note.token not in self._uploads
            ]
            tokens = [each.note.token for each in left]
            self._abandoned.add(workspace)
            self._uploads.update(tokens)
            self._sending.update(tokens)
            self._in_thread(partial(self._send_abandoned, workspace, left))

    def take_reports(self) -> list[Ended | StatusUpdate]:
        """An `Ended` comes once its artifacts are stored, or never can be."""
        if self._unstarted:
            self._start_threads()
        return [self._reports.popleft() for _ in range(len(self._reports))]

    # Bundles and inputs

    def bundle_of(self, assignment: Assignment, cache: Cache) -> str | None:
        """Its entry of the cache, or None while it is on its way. May raise `Unstartable`."""
        if not (download := self._bundles.get(assignment.token)):
            try:
                download = BundleDownload(self._link.gateway, self._session, assignment, cache)
            except OSError as error:
                why = f"{error.strerror or error} (in {cache.folder})"
                raise Unstartable(f"cannot fetch its bundle: {why}") from None
            self._bundles[assignment.token] = download
            if not download.is_done:
                self._in_thread(partial(self._fetch, download))
        if download.error:
            raise Unstartable(f"cannot fetch its bundle: {download.error}")
        return download.entry.path.name if download.is_done else None

    def inputs_of(self, assignment: Assignment) -> Path | None:
        """Their folder, or None while they are on their way. May raise `Unstartable`."""
        if not (download := self._downloads.get(assignment.token)):
            download = InputDownload(
                self._link.gateway, self._session, assignment, self._node_folder
            )
            self._downloads[assignment.token] = download
            self._in_thread(partial(self._fetch, download))
        if download.error:
            raise Unstartable(f"cannot fetch its inputs: {download.error}")
        return download.folder if download.is_done else None

    def drop_downloads(self, token: str) -> None:
        for download in (self._downloads.pop(token, None), self._bundles.pop(token, None)):
            if download:
                download.is_cancelled = True
                self._in_thread(download.remove)

    def _fetch(self, download: InputDownload | BundleDownload) -> None:
        waiting = StatusUpdate(download.token, progress_note=FETCHING_WAITS)
        download.error = self._persist("Fetching files", download.go_on, waiting)
        download.is_done = not download.error
        self._wake()

    # Artifacts

    def send_artifacts(self, ended: Ended) -> None:
        if ended.token not in self._uploads:
            self._uploads.add(ended.token)
            self._sending.add(ended.token)
            self._in_thread(partial(self._send, ended))

    def is_sending(self, token: str) -> bool:
        return token in self._sending

    def await_uploads(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._sending and time.monotonic() < deadline:
            time.sleep(0.02)

    def drop_artifacts(self, token: str) -> None:
        if token in self._uploads:
            self._uploads.remove(token)
            self._in_thread(partial(remove_folder, Spool(self._node_folder, token).folder))

    def _send(self, ended: Ended) -> None:
        refusal = self._upload(Spool(self._node_folder, ended.token), ended.progress)
        error = ended.artifacts_error or refusal
        self._reports.append(replace(ended, has_artifacts=False, artifacts_error=error))
        self._sending.discard(ended.token)
        self._wake()

    def _send_abandoned(self, workspace: Path, attempts: list[abandoned.Abandoned]) -> None:
        """They have no result. Joining ends them as crashed."""
        for attempt in attempts:
            taken = attempt.collect(self._node_folder)
            refusal = self._upload(taken.spool, progress=None) if taken.files else ""
            if error := taken.error or refusal:
                logger.warning("Not all artifacts of a killed runner could be stored: %s", error)
            remove_folder(taken.spool.folder)
            self._uploads.discard(attempt.note.token)
            self._sending.discard(attempt.note.token)
        abandoned.remove(workspace, self._node_folder)

    def _upload(self, spool: Spool, progress: float | None) -> str:
        """Store all that can be; return why the first of the others could not."""
        upload = ArtifactUpload(self._link.gateway, spool)
        waiting = StatusUpdate(spool.token, progress=progress, progress_note=SENDING_WAITS)
        errors = []
        while error := self._persist("Storing artifacts", upload.go_on, waiting):
            errors.append(upload.skip(error))
        return next(iter(errors), "")

    # Both

    def _persist(self, name: str, work: Callable[[], None], waiting: StatusUpdate) -> str:
        """Sit out any outage, and show that on the run. Return what else went wrong."""
        backoff, has_waited = self._link.backoff(name), False
        try:
            while True:
                try:
                    work()
                    backoff.succeed()
                    return ""
                except (Outage, TooFast, AccessEnded) as error:
                    backoff.fail(error)
                except (TickworkError, OSError) as error:
                    return (getattr(error, "strerror", "") or str(error)).rstrip(".")
                except Exception as error:
                    backoff.fail(error)
                if not has_waited:
                    has_waited = True
                    self._reports.append(waiting)
                    self._wake()
                time.sleep(backoff.wait)
        finally:
            self._link.release()
            if has_waited:
                self._reports.append(replace(waiting, progress_note=""))

    def _in_thread(self, work: Callable[[], object]) -> None:
        self._unstarted.append(work)
        self._start_threads()

    def _start_threads(self) -> None:
        with suppress(RuntimeError):  # Tasks may have used up a limit on processes that we share.
            while self._unstarted:
                threading.Thread(target=self._unstarted[0], daemon=True).start()
                del self._unstarted[0]
