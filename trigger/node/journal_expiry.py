"""Deleting the files of the node's journal that are shipped, and too old or too many."""

import time
from contextlib import suppress

from tickwork.common.loops import Loop
from tickwork.protocol import Gateway
from trigger.node.link import Link
from trigger.node.options import Options
from trigger.runner.journal import JournalReader

INTERVAL = 10
DAY = 24 * 3600
MIB = 1024 * 1024


def loop(link: Link, node: Options) -> Loop:
    return link.loop(
        "Expiring the journal", lambda: expire(link.gateway, node, time.time()), INTERVAL
    )


def expire(gateway: Gateway, node: Options, now: float) -> None:
    """`now` is by this machine's clock, as the files' times are."""
    journal = JournalReader(node.folder)
    files = []
    for number, path in journal.files().items():
        with suppress(FileNotFoundError):
            files.append((number, path, path.stat()))
    excess = sum(status.st_size for *_, status in files) - node.journal_mib * MIB
    for number, path, status in files[:-1]:  # The runner may be writing to the newest.
        if excess <= 0 and now - status.st_mtime <= node.journal_days * DAY:
            return
        # The stored position moves past a file only when its last entry is committed.
        if number >= gateway.journal_position(journal.journal_id).file:
            return
        path.unlink(missing_ok=True)
        excess -= status.st_size
