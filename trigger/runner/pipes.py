"""Reading what a task writes: its output, and the lines of the control protocol."""

import codecs
import json
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from trigger.runner.loop import Loop

_OUTPUT_READ = 64 * 1024
_DRAINING_READS = 16  # Enough for the largest pipe that an unprivileged task can ask for.
_LONGEST_LINE = 4096  # Up to here the kernel never mixes the writes of two processes.
LONGEST_NOTE = 200
LONGEST_THREAD = 64


class TextPipe:
    """Passes on a pipe's text, one read in each step of the loop, so no task starves others."""

    def __init__(
        self,
        loop: Loop,
        descriptor: int,
        on_text: Callable[[str], None],
        read_size: int = _OUTPUT_READ,
    ) -> None:
        self._loop = loop
        self._descriptor: int | None = descriptor
        self._on_text = on_text
        self._read_size = read_size
        self._split_character = b""
        os.set_blocking(descriptor, False)
        loop.watch(descriptor, self._on_readable)

    def drain(self) -> None:
        """Read what is there now. Whoever still holds the other end is not waited for."""
        for _ in range(_DRAINING_READS):
            if not self._read():
                return

    def close(self) -> None:
        if self._descriptor is not None:
            self._loop.forget(self._descriptor)
            os.close(self._descriptor)
            self._descriptor = None
            if self._split_character:
                self._on_text(self._split_character.decode(errors="replace"))

    def _on_readable(self) -> None:
        self._read()

    def _read(self) -> bool:
        if self._descriptor is None:
            return False
        try:
            data = os.read(self._descriptor, self._read_size)
        except BlockingIOError:
            return False
        if not data:
            self.close()
            return False
        data = self._split_character + data
        text, used = codecs.utf_8_decode(data, "replace", False)
        self._split_character = data[used:]
        self._on_text(text)
        return True


class ControlListener(Protocol):
    def on_checkpoint(self, *, waiting: bool) -> None: ...
    def on_progress(self, fraction: float, note: str) -> None: ...
    def on_failure(self, cause: str) -> None: ...
    def on_log(self, thread: str, text: str, process: int) -> None: ...


class ControlPipe(TextPipe):
    """The protocol of docs/guides/sdk.md. A line that makes no sense is ignored."""

    def __init__(self, loop: Loop, descriptor: int, listener: ControlListener) -> None:
        super().__init__(loop, descriptor, self._split_lines, read_size=_LONGEST_LINE)
        self._listener = listener
        self._unfinished = ""

    def _split_lines(self, text: str) -> None:
        *lines, rest = (self._unfinished + text).split("\n")
        self._unfinished = rest[:_LONGEST_LINE]
        for line in lines:
            with suppress(ValueError, RecursionError):
                self._handle_line(line.strip())

    def _handle_line(self, line: str) -> None:
        word, _, rest = line.partition(" ")
        if word in ("checkpoint", "waiting"):
            self._listener.on_checkpoint(waiting=word == "waiting")
        elif word == "progress":
            number, _, note = rest.partition(" ")
            done, _, total = number.partition("/")
            whole = float(total or 1)
            if whole > 0 and 0 <= (fraction := float(done) / whole) <= 1:
                self._listener.on_progress(fraction, note[:LONGEST_NOTE])
        elif word == "failed":
            self._listener.on_failure(rest)
        elif word == "log":
            entry = json.loads(rest)
            if isinstance(entry, list) and list(map(type, entry)) in ([str, str], [str, str, int]):
                thread, text, *process = entry
                self._listener.on_log(thread[:LONGEST_THREAD], text, process[0] if process else 0)
