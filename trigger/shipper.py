"""Shipping the node's journal to the database."""

import threading
import time
from contextlib import suppress
from pathlib import Path

from tickwork.core.db.clock import SyncedClock
from tickwork.core.logs import logs
from tickwork.core.models import JournalCursor
from trigger import results
from trigger.runner.journal import JournalReader, Output, Position
from trigger.runner.protocol import Ended

BATCH_BYTES = 1024 * 1024
PAUSE = 0.1  # Lets output gather, so that a chatty task costs few commits.


def unshipped_bytes(folder: Path, shipped: Position) -> int:
    """How much of the node's journal follows this position."""
    if not JournalReader(folder).read(shipped, 1)[0]:
        return 0  # At most a line that a crash has torn, which will never be shipped.
    size = 0
    for path in folder.glob("journal/*-*.jsonl"):
        with suppress(FileNotFoundError, ValueError):
            if (number := int(path.name.partition("-")[0])) >= shipped.file:
                start = shipped.offset if number == shipped.file else 0
                size += max(0, path.stat().st_size - start)
    return size


class Shipper:
    def __init__(self, folder: Path, clock: SyncedClock) -> None:
        self._journal = JournalReader(folder)
        self._clock = clock
        self._position: Position | None = None
        self._lock = threading.Lock()

    @property
    def journal_id(self) -> str:
        return self._journal.journal_id

    def step(self) -> list[Output | Ended]:
        """Ship one batch, and return it."""
        with self._lock:
            # After a failure only the database knows how far it got.
            position, self._position = self._position or self._stored_position(), None
            entries, after = self._journal.read(position, BATCH_BYTES)
            if after != position:
                self._store_missing([entry for entry in entries if isinstance(entry, Ended)])
                pieces = [self._piece(entry) for entry in entries if isinstance(entry, Output)]
                logs.ship(pieces, JournalCursor(self.journal_id, after.file, after.offset))
            self._position = after
            return entries

    def step_and_pause(self) -> bool:
        """Ship one batch; return whether to look again without waiting to be woken."""
        before = self._position
        has_output = any(isinstance(entry, Output) for entry in self.step())
        after = self._position
        if before and after and after >= Position(before.file, before.offset + BATCH_BYTES):
            return True  # It is behind.
        # The runner reports results directly, so only output is a reason to look again soon.
        if has_output:
            time.sleep(PAUSE)
        return has_output

    def catch_up(self) -> None:
        while self.step():
            pass

    def _stored_position(self) -> Position:
        cursor = logs.cursor_of(self.journal_id)
        return Position(cursor.file, cursor.offset)

    def _store_missing(self, endings: list[Ended]) -> None:
        """The runner reports results directly, but if it has gone they are only in the journal."""
        if endings:
            missing = logs.lacking_results([ended.token for ended in endings])
            results.store([ended for ended in endings if ended.token in missing], self._clock)

    def _piece(self, output: Output) -> logs.Piece:
        return logs.Piece(
            token=output.token,
            seq=output.seq,
            at=self._clock.at(output.at),
            stream=output.stream,
            thread=output.thread,
            text=output.text,
        )
