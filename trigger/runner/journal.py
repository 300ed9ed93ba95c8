"""The node's journal: its greppable log, and the spool from which output is shipped.

Each file is JSON lines, and is named by a sequence number and a date (UTC). Only the newest grows.
"""

from __future__ import annotations

import json
import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from trigger.runner.clock import lease_clock
from trigger.runner.journal_format import FORMAT, LaterFormat, require_known
from trigger.runner.process_trees.processes import boot_id
from trigger.runner.protocol import Ended
from trigger.runner.wire import from_known_fields

Stream = Literal["stdout", "stderr", "system"]

MAX_TEXT_BYTES = 32 * 1024
# What a full journal refuses would die with the runner, so it is offered again this often.
RETRY_SECONDS = 0.25
# Only whole files expire, so none may grow much past this.
FILE_BYTES = 32 * 1024 * 1024
_RESERVE_BYTES = 64 * 1024
_FILE_NAME = re.compile(r"(\d+)-\d{4}-\d\d-\d\d\.jsonl")
_to_json = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode


@dataclass(frozen=True)
class Output:
    token: str
    run: int
    attempt: int
    task: str
    seq: int  # From 1, without gaps, within the attempt.
    at: float  # On the lease clock.
    stream: Stream
    thread: str
    text: str


class Position(NamedTuple):
    file: int
    offset: int


def _journal_folder(node_folder: Path) -> Path:
    return node_folder / "journal"


def _files(folder: Path) -> dict[int, Path]:
    """The journal's files by number, oldest first."""
    try:
        matches = [(_FILE_NAME.fullmatch(path.name), path) for path in folder.iterdir()]
    except FileNotFoundError:
        return {}
    return dict(sorted((int(match[1]), path) for match, path in matches if match))


class JournalWriter:
    def __init__(self, node_folder: Path) -> None:
        self._folder = _journal_folder(node_folder)
        self._folder.mkdir(mode=0o700, exist_ok=True)
        self._descriptor: int | None = None
        self._number = 0
        self._date = ""
        self._size = 0
        self.has_new_output = False
        identity = self._folder / "id"
        if not (identity.exists() and identity.stat().st_size):  # A power cut can leave it empty.
            (self._folder / "id.new").write_text(os.urandom(16).hex())
            (self._folder / "id.new").rename(identity)
        with suppress(OSError):
            (self._folder / "reserve").write_bytes(bytes(_RESERVE_BYTES))

    def write_output(self, output: Output) -> None:
        self._append({"kind": "output", **vars(output)})
        self.has_new_output = True

    def write_ended(self, ended: Ended, *, run: int, attempt: int, task: str) -> None:
        self._append({"kind": "ended", "run": run, "attempt": attempt, "task": task, **vars(ended)})

    def release_reserve(self) -> None:
        """Free the room that was kept for the results of a runner that exits on a full disk."""
        with suppress(OSError):
            (self._folder / "reserve").unlink()
        self.close()  # A new file also helps where it is the file's size that is limited.

    def close(self) -> None:
        if self._descriptor is not None:
            descriptor, self._descriptor = self._descriptor, None
            with suppress(OSError):
                os.close(descriptor)

    def _append(self, entry: dict[str, Any]) -> None:
        """Write the whole entry, or none of it and raise OSError."""
        line = line_of(entry, now := _now())
        descriptor = self._current_file(date=now[:10])
        try:
            written = 0
            while written < len(line):
                written += os.write(descriptor, line[written:])
        except OSError:
            os.ftruncate(descriptor, self._size)
            raise
        self._size += written

    def _current_file(self, date: str) -> int:
        if self._descriptor is not None:
            # An operator who is short of room may have deleted or emptied it.
            status = os.fstat(self._descriptor)
            is_intact = status.st_nlink and status.st_size == self._size
            if is_intact and date == self._date and self._size < FILE_BYTES:
                return self._descriptor
            self.close()
        self._folder.mkdir(mode=0o700, exist_ok=True)
        number = self._last_number() + 1
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        self._descriptor = os.open(self._folder / f"{number:06}-{date}.jsonl", flags, 0o600)
        self._number, self._date, self._size = number, date, 0
        with suppress(OSError):
            (self._folder / "last").write_text(str(number))
        return self._descriptor

    def _last_number(self) -> int:
        """Numbers go on rising when files are deleted, or a reader would be ahead of new ones."""
        noted = 0
        with suppress(OSError, ValueError):
            noted = int((self._folder / "last").read_text())
        return max(self._number, noted, *_files(self._folder))


class JournalReader:
    def __init__(self, folder: Path) -> None:
        self._folder = _journal_folder(folder)

    @cached_property
    def journal_id(self) -> str:
        """Positions mean something only within the journal that has this id."""
        return (self._folder / "id").read_text()

    def files(self) -> dict[int, Path]:
        return _files(self._folder)

    def sync_names(self) -> None:
        """Put the id and the files' numbers on the disk, though not what the files hold."""
        for path in (self._folder / "id", self._folder):
            with suppress(OSError):  # Output is shipped from a failing disk too.
                descriptor = os.open(path, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    def read(self, position: Position, max_bytes: int) -> tuple[list[Output | Ended], Position]:
        """The entries in about `max_bytes` after `position`, and where to go on from.

        The list is empty only at the journal's end, or before a line of a later format.
        """
        entries: list[Output | Ended] = []
        # Listed before any is read: a file that has a successor by now is complete.
        for number, path in _files(self._folder).items():
            if number < position.file:
                continue
            offset = position.offset if number == position.file else 0
            with suppress(FileNotFoundError), path.open("rb") as file:
                file.seek(offset)
                while (line := file.readline()).endswith(b"\n"):
                    try:
                        if entry := parse(line):
                            entries.append(entry)
                    except LaterFormat:
                        return entries, Position(number, offset)
                    offset += len(line)
                    max_bytes -= len(line)
                    if entries and max_bytes <= 0:
                        return entries, Position(number, offset)
            position = Position(number, offset)
        return entries, position


@cache
def _this_boot() -> str:
    return boot_id()[:8]


def _now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def line_of(entry: dict[str, Any], now: str = "") -> bytes:
    head = {"time": now or _now(), "format": FORMAT, "boot": _this_boot()}
    return (_to_json({**head, **entry}) + "\n").encode(errors="replace")


def _carry_over_boot(fields: dict[str, Any]) -> None:
    """The lease clock starts anew with each boot, so an older entry's instants go by its `time`."""
    instants = [name for name in ("started_at", "ended_at", "at") if name in fields]
    written = datetime.fromisoformat(fields["time"].replace("Z", "+00:00"))
    age = max(0.0, time.time() - written.timestamp())
    shift = lease_clock() - age - max(fields[name] for name in instants)
    fields.update((name, fields[name] + shift) for name in instants)


def parse(line: bytes) -> Output | Ended | None:
    try:
        fields = json.loads(line.decode())
        require_known(fields)
        kind = {"output": Output, "ended": Ended}[fields["kind"]]
        if fields.get("boot", _this_boot()) != _this_boot():
            _carry_over_boot(fields)
        entry: Output | Ended = from_known_fields(kind, fields)
    except (ValueError, KeyError, TypeError, AttributeError):
        return None  # Torn by a crash.
    return entry
