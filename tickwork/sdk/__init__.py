"""What a task's own code can tell Tickwork. Outside Tickwork, all of it is harmless.

The runner puts a copy on every task's PYTHONPATH, so this must run on any Python from 3.8 and
import nothing but the standard library.
"""

from __future__ import annotations

import json
import logging
import math
import os
import re
import sys
import time

__all__ = ["LogHandler", "checkpoint", "output", "progress"]

_POLL_SECONDS = 0.1
_LONGEST_NOTE = 200
_LONGEST_THREAD = 64
# A line of up to 4,096 bytes is never mixed with another's, and JSON takes up to 12 a character.
_LOG_PIECE = 256
_LONGEST_LINE = 4096
_OUTPUT_NAME = r"[A-Za-z0-9_-]{1,64}"

_has_announced_checkpoints = False


def checkpoint() -> None:
    """Mark a place where it is safe to pause. If the run is paused, wait here until it resumes."""
    global _has_announced_checkpoints
    pause_file = os.environ.get("TICKWORK_PAUSE_FILE")
    if not pause_file:
        return
    if not _has_announced_checkpoints:
        _has_announced_checkpoints = _tell("checkpoint")
    while os.access(pause_file, os.F_OK) and _tell("waiting"):
        time.sleep(_POLL_SECONDS)


def progress(done: float, total: float = 1, note: str = "") -> None:
    """Show how far the run is: `progress(0.25)`, or `progress(30, 120, "invoices")`.

    A miscount must not fail a job, so the fraction is held between 0 and 1.
    """
    fraction = float(done) / float(total) if total else 1.0
    if not math.isnan(fraction):
        one_line = " ".join(str(note).split())[:_LONGEST_NOTE]
        _tell(f"progress {min(max(fraction, 0.0), 1.0)} {one_line}")


def output(name: str, value: object) -> None:
    """Publish `str(value)`. The runs that come after this one get it as TICKWORK_INPUT_<NAME>."""
    text = str(value)
    if not re.fullmatch(_OUTPUT_NAME, name):
        raise ValueError("An output's name has 1 to 64 ASCII letters, digits, '_' and '-'.")
    if "\0" in text:
        raise ValueError(f"The output {name} cannot hold a NUL character. Encode it as Base64.")
    end = "END"
    while end in text:
        end += "_"
    entry = f"{name}<<{end}\n{text}\n{end}\n" if re.search(r"[\r\n]", text) else f"{name}={text}\n"
    if path := os.environ.get("TICKWORK_OUTPUT"):
        with open(path, "ab") as file:  # noqa: PTH123
            file.write(entry.encode())


class LogHandler(logging.Handler):
    """Writes records to the run's log, tagged with their thread. Outside Tickwork, to stderr."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            text = self.format(record) + "\n"
            thread = (record.threadName or "")[:_LONGEST_THREAD]
            for piece in _pieces(thread, text):
                if not _tell(_log_line(thread, piece)):
                    sys.stderr.write(piece)
        except Exception:
            self.handleError(record)


def _log_line(thread: str, text: str) -> str:
    return "log " + json.dumps([thread, text, os.getpid()])


def _pieces(thread: str, text: str) -> list[str]:
    if len(_log_line(thread, text)) < _LONGEST_LINE:
        return [text]
    return [text[start : start + _LOG_PIECE] for start in range(0, len(text), _LOG_PIECE)]


def _tell(line: str) -> bool:
    """Send a line to the runner, and return whether there is one."""
    try:
        # Opened for each line, because programs fork and close descriptors that they do not know.
        # Without O_NONBLOCK, opening a pipe whose runner has died would wait for ever.
        pipe = os.open(os.environ["TICKWORK_CONTROL"], os.O_WRONLY | os.O_NONBLOCK)
    except (KeyError, OSError):
        return False
    try:
        os.set_blocking(pipe, True)
        os.write(pipe, f"{line}\n".encode(errors="replace"))
    except OSError:
        return False
    finally:
        os.close(pipe)
    return True
