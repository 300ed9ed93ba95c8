"""Deleting the files of the node's journal that are shipped, and too old or too many."""

import time
from contextlib import suppress
from pathlib import Path

from django.conf import settings

from tickwork.core.db.loops import Loop
from tickwork.core.logs import logs
from tickwork.spec.values import MIB
from trigger.runner.journal import JournalReader

INTERVAL = 10
DAY = 24 * 3600


def loop(node_folder: Path) -> Loop:
    return Loop("Expiring the journal", lambda: expire(node_folder, time.time()), INTERVAL)


def expire(node_folder: Path, now: float) -> None:
    """`now` is by this machine's clock, as the files' times are."""
    journal = JournalReader(node_folder)
    files = []
    for number, path in journal.files().items():
        with suppress(FileNotFoundError):
            files.append((number, path, path.stat()))
    excess = sum(status.st_size for *_, status in files) - settings.TICKWORK_JOURNAL_MIB * MIB
    for number, path, status in files[:-1]:  # The runner may be writing to the newest.
        if excess <= 0 and now - status.st_mtime <= settings.TICKWORK_JOURNAL_DAYS * DAY:
            return
        # The database's cursor moves past a file only when its last entry is committed.
        if number >= logs.cursor_of(journal.journal_id).file:
            return
        path.unlink(missing_ok=True)
        excess -= status.st_size
