"""Shipping the node's journal to the gateway."""

from __future__ import annotations

import threading
import time
from contextlib import suppress
from pathlib import Path

from tickwork.common.synced_clock import SyncedClock
from tickwork.protocol import Gateway, JournalPosition, LogBatch, LogChunk
from trigger.node.results import result_of
from trigger.runner.journal import JournalReader, Output, Position
from trigger.runner.protocol import Ended

BATCH_BYTES = 1024 * 1024
PAUSE = 0.1  # Lets output gather, so that a chatty task costs few commits.


class Shipper:
    def __init__(self, gateway: Gateway, folder: Path, clock: SyncedClock) -> None:
        self._gateway = gateway
        self._journal = JournalReader(folder)
        self._clock = clock
        self._position: Position | None = None
        self._lock = threading.Lock()

    def position(self) -> Position:
        """How far the journal is shipped."""
        if self._position:
            return self._position
        stored = self._gateway.journal_position(self._journal.journal_id)
        return Position(stored.file, stored.offset)

    def bytes_after(self, shipped: Position) -> int:
        if not self._journal.read(shipped, 1)[0]:
            return 0  # At most a line that a crash has torn, which will never be shipped.
        size = 0
        for number, path in self._journal.files().items():
            if number >= shipped.file:
                start = shipped.offset if number == shipped.file else 0
                with suppress(FileNotFoundError):
                    size += max(0, path.stat().st_size - start)
        return size

    def step(self) -> list[Output | Ended]:
        """Ship one batch, and return it."""
        with self._lock:
            position = self.position()
            entries, after = self._journal.read(position, BATCH_BYTES)
            if after.file != position.file:
                # Or after a power cut a new file could have this number, and be shipped in part.
                self._journal.sync_names()
            if after != position:
                self._position = None  # After a failure only the database knows how far it got.
                self._gateway.append_logs(self._batch(entries, after))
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

    def _batch(self, entries: list[Output | Ended], after: Position) -> LogBatch:
        """The runner reports results directly, but if it has gone they are only in the journal."""
        # One with artifacts must wait for those, and is also kept beside them.
        endings = [each for each in entries if isinstance(each, Ended) and not each.has_artifacts]
        return LogBatch(
            after=JournalPosition(self._journal.journal_id, after.file, after.offset),
            chunks=[self._chunk(entry) for entry in entries if isinstance(entry, Output)],
            results=[result_of(each, self._clock) for each in endings],
        )

    def _chunk(self, output: Output) -> LogChunk:
        return LogChunk(
            token=output.token,
            seq=output.seq,
            at=self._clock.at(output.at),
            stream=output.stream,
            thread=output.thread,
            text=output.text,
        )
