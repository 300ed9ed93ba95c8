"""Printing a run's output: as it is into a pipe, and harmless on a terminal."""

import re
import sys
from typing import TextIO

from tickwork.cli.terminal import harmless, has_colour
from tickwork.client import LogChunk

_COLOUR = re.compile(r"(\x1b\[[0-9;:]{0,64}m)")
_ERASE_LINE = re.compile(r"\x1b\[[012]?K")  # grep and gcc send it with every colour.
_CUT_SHORT = re.compile(r"\x1b(\[[0-9;:]{0,64})?\Z")
_WITHIN_A_LINE = re.compile(r"[^\n\r\t]+")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


class LogPrinter:
    """Lines of a run's children start with their step's name."""

    def __init__(self, run_id: int, out: TextIO) -> None:
        self._run_id, self._out = run_id, out
        self._is_terminal, self._has_colour = out.isatty(), has_colour(out)
        self._source: tuple[int, int] | None = None
        self._is_in_line = False
        self._held = ""  # The start of an escape sequence that the next chunk may end.

    def print(self, chunk: LogChunk) -> None:
        if self._source not in (None, (chunk.run, chunk.attempt)):
            self._end_line()
        self._source = chunk.run, chunk.attempt
        text = self._tamed(chunk.text) if self._is_terminal else chunk.text
        if text and chunk.run != self._run_id:
            label = f"[{harmless(chunk.step or '')}] "
            labelled = "".join(label + line for line in _LINE.findall(text))
            text = labelled.removeprefix(label) if self._is_in_line else labelled
        self._write(text)

    def make_way(self) -> None:
        """On a terminal, start a clean line for whatever comes next."""
        if self._is_terminal and self._source:
            self._end_line()

    def make_way_for_note(self) -> None:
        """A pipe gets no byte that the run did not print, but stderr may go to the same place."""
        self.make_way()
        if self._is_in_line:
            print(file=sys.stderr)

    def _end_line(self) -> None:
        held, self._held = self._held, ""
        self._write(harmless(held))
        if self._is_in_line:
            self._write("\n")
        if self._has_colour:
            self._out.write("\x1b[0m")
            self._out.flush()

    def _write(self, text: str) -> None:
        if visible := _COLOUR.sub("", text):
            self._is_in_line = not visible.endswith("\n")
        self._out.buffer.write(text.encode(errors="replace"))
        self._out.flush()

    def _tamed(self, text: str) -> str:
        text, self._held = self._held + text, ""
        if cut := _CUT_SHORT.search(text):
            text, self._held = text[: cut.start()], cut[0]
        parts = _COLOUR.split(_ERASE_LINE.sub("", text))
        parts[::2] = [_WITHIN_A_LINE.sub(lambda run: harmless(run[0]), p) for p in parts[::2]]
        return "".join(parts if self._has_colour else parts[::2])
