"""An attempt's output on its way to the journal: gathered into entries, and capped."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass

from trigger.runner.clock import lease_clock
from trigger.runner.journal import MAX_TEXT_BYTES, RETRY_SECONDS, JournalWriter, Output, Stream
from trigger.runner.loop import Loop, Timer
from trigger.runner.protocol import Start

GATHER_SECONDS = 0.05  # Or a task that prints byte by byte would get an entry for each.
LONGEST_TAIL = 256 * 1024


@dataclass
class _Piece:
    __slots__ = ("at", "data", "stream", "thread")

    stream: Stream
    thread: str
    at: float
    data: bytearray  # Whole characters of UTF-8.


class _Pieces:
    """A queue of output, in which neighbours from one source are joined."""

    def __init__(self) -> None:
        self.queue: deque[_Piece] = deque()
        self.size = 0

    def add(self, stream: Stream, thread: str, data: bytes) -> None:
        self.size += len(data)
        if self.queue and (self.queue[-1].stream, self.queue[-1].thread) == (stream, thread):
            self.queue[-1].data += data
        elif data:
            self.queue.append(_Piece(stream, thread, lease_clock(), bytearray(data)))

    def keep_last(self, size: int) -> int:
        """Drop the oldest bytes, and return how many."""
        before = self.size
        while self.size > size:
            data = self.queue[0].data
            cut = min(self.size - size, len(data))
            while _is_inside_character(data, cut):
                cut += 1
            del data[:cut]
            self.size -= cut
            if not data:
                self.queue.popleft()
        return before - self.size


class AttemptLog:
    """Output goes to the journal as it comes, until only the tail's share of the cap is left."""

    def __init__(self, start: Start, journal: JournalWriter, loop: Loop) -> None:
        self._start = start
        self._journal = journal
        self._loop = loop
        self._tail_room = min(start.max_log // 2, LONGEST_TAIL)
        self._head_room = start.max_log - self._tail_room
        self._gathered = _Pieces()
        self._tail = _Pieces()
        self._timer: Timer | None = None
        self._left_out = 0
        self._lost = 0
        self._loss_cause = ""
        self._at_line_start = True
        self.chunks = 0

    def write(self, stream: Stream, text: str, thread: str = "") -> None:
        data = text.encode(errors="replace")
        if self._head_room:
            cut = _character_start(data, self._head_room)
            self._gather(stream, thread, data[:cut])
            self._head_room -= cut
            data = data[cut:]
            if data:  # A character that does not fit leaves its room to the tail.
                self._tail_room += self._head_room
                self._head_room = 0
        if data:
            self._tail.add(stream, thread, data)
            dropped = self._tail.keep_last(self._tail_room)
            if dropped and not self._left_out:
                self._announce_cap()
            self._left_out += dropped

    def announce(self, notice: str) -> None:
        """Add a line of Tickwork's own, whatever the cap."""
        self._flush()
        self._record("system", "", lease_clock(), self._as_line(notice))

    def close(self, last_notice: str = "") -> str:
        """Write what is held back. Return the last notices that the journal had no room for."""
        self._cancel_timer()
        self._write_out(self._gathered)
        if self._left_out:
            notice = self._as_line(f"{self._left_out:,} bytes of output are left out here.")
            if not self._record("system", "", lease_clock(), notice):
                self._lost += self._left_out
        self._write_out(self._tail)
        unlogged = "" if self._report_loss() else self._loss_notice()
        if last_notice:
            notice = self._as_line(last_notice)
            if unlogged or not self._record("system", "", lease_clock(), notice):
                unlogged += notice
        return unlogged

    def _announce_cap(self) -> None:
        """Tell whoever follows the log why it has stopped."""
        self.announce(
            f"The log is capped at {self._start.max_log:,} bytes. "
            "Its last part follows when the attempt ends."
        )

    def _gather(self, stream: Stream, thread: str, data: bytes) -> None:
        self._gathered.add(stream, thread, data)
        if self._gathered.size >= MAX_TEXT_BYTES:
            self._flush()
        elif self._timer is None:
            self._timer = self._loop.call_at(lease_clock() + GATHER_SECONDS, self._flush)

    def _flush(self) -> None:
        self._cancel_timer()
        self._write_out(self._gathered)
        if not self._report_loss():
            self._timer = self._loop.call_at(lease_clock() + RETRY_SECONDS, self._flush)

    def _cancel_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def _write_out(self, pieces: _Pieces) -> None:
        for piece in pieces.queue:
            while piece.data:
                cut = _character_start(piece.data, MAX_TEXT_BYTES)
                text = piece.data[:cut].decode()
                del piece.data[:cut]
                self._record_output(piece, text, size=cut)
        pieces.queue.clear()
        pieces.size = 0

    def _record_output(self, piece: _Piece, text: str, size: int) -> None:
        if not (self._report_loss() and self._record(piece.stream, piece.thread, piece.at, text)):
            self._lost += size

    def _report_loss(self) -> bool:
        """Say in the log what is missing from it. Return whether nothing remains to be said."""
        if self._lost and self._record("system", "", lease_clock(), self._loss_notice()):
            self._lost = 0
        return not self._lost

    def _loss_notice(self) -> str:
        return self._as_line(
            f"{self._lost:,} bytes of output are missing here: "
            f"the node could not write its journal ({self._loss_cause})."
        )

    def _as_line(self, notice: str) -> str:
        return ("" if self._at_line_start else "\n") + f"[tickwork] {notice}\n"

    def _record(self, stream: Stream, thread: str, at: float, text: str) -> bool:
        start, seq = self._start, self.chunks + 1
        try:
            self._journal.write_output(
                Output(
                    start.token, start.run, start.attempt, start.task, seq, at, stream, thread, text
                )
            )
        except OSError as error:
            self._loss_cause = error.strerror or str(error)
            return False
        self.chunks = seq
        self._at_line_start = text.endswith("\n")
        return True


def _is_inside_character(data: bytes | bytearray, index: int) -> bool:
    return index < len(data) and data[index] & 0b1100_0000 == 0b1000_0000


def _character_start(data: bytes | bytearray, limit: int) -> int:
    """The last place, up to `limit`, where UTF-8 can be cut."""
    index = min(limit, len(data))
    while _is_inside_character(data, index):
        index -= 1
    return index
