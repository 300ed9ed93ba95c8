"""Reading a secret from a file, a pipe or a hidden prompt.

Never from an argument, which the shell's history keeps and every user of the machine can see.
"""

import os
import select
import signal
import sys
import termios
from pathlib import Path
from typing import IO

import typer

from tickwork.cli.errors import BadInput, Failure
from tickwork.cli.questions import ask, has_keyboard

# With these, `refuse_arguments` gets what the parser would else repeat in its error.
SETTINGS = {"allow_extra_args": True}
STANDARD_INPUT = Path("-")
MOST_BYTES = 64 * 1024  # More than the server takes, which then names its own limit.
# A terminal drops what is typed beyond this in one line.
_LONGEST_LINE = 4095 if sys.platform == "linux" else 1023
_PASTE_PAUSE = 0.1
_LOCAL_MODES = 3


def refuse_arguments(ctx: typer.Context, name: str, what: str, option: str) -> None:
    """Also `NAME=VALUE` or a URL in place of the name, which would reach the server's log."""
    if ctx.args or "=" in name or ":" in name:
        raise BadInput(
            f"Give only a name. The {what} is never an argument, since the shell's history and "
            f"`ps` show those: type it at the prompt, pipe it in, or give {option} FILE."
        )


def read(file: Path | None, what: str, option: str) -> str:
    """The text as it is. Without a file, from standard input."""
    if file and file != STANDARD_INPUT:
        try:
            with file.open("rb") as opened:
                return _text_in(opened, what)
        except OSError as error:
            # The name is left out: it may be the secret itself, given by mistake.
            raise BadInput(f"Cannot read the file of {option}: {error.strerror}.") from None
    if has_keyboard():
        return _decoded(_typed(what, option), what)
    return _text_in(sys.stdin.buffer, what) if sys.stdin else _decoded(b"", what)


def _text_in(file: IO[bytes], what: str) -> str:
    if len(data := file.read(MOST_BYTES + 1)) > MOST_BYTES:
        raise BadInput(f"The {what} is too long. Nothing was saved.")
    return _decoded(data, what)


def _decoded(data: bytes, what: str) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BadInput(
            f"The {what} is not UTF-8 text. Save it as UTF-8, or encode binary data as Base64."
        ) from None
    if not text.strip():
        raise BadInput(f"The {what} is empty. Nothing was saved.")
    return text


def _typed(what: str, option: str) -> bytes:
    """Not `getpass`, which cuts a long line or a pasted key short without a word."""
    terminal = sys.stdin.fileno()
    usual = termios.tcgetattr(terminal)
    # After Ctrl-Z and `fg`, the shell has turned the echo on again.
    on_continue = signal.signal(signal.SIGCONT, lambda *_: _turn_off(terminal, termios.ECHO))
    try:
        _turn_off(terminal, termios.ECHO)
        ask(f"Type or paste the {what} (it is not shown): ")
        line = os.read(terminal, MOST_BYTES)
        _turn_off(terminal, termios.ICANON)  # To see a last line that has no end.
        has_more = False
        while select.select([terminal], [], [], _PASTE_PAUSE)[0]:
            if not (rest := os.read(terminal, MOST_BYTES)):
                break
            has_more |= bool(rest.strip())
    finally:
        signal.signal(signal.SIGCONT, on_continue)
        termios.tcsetattr(terminal, termios.TCSAFLUSH, usual)
        print(file=sys.stderr)
    if has_more or len(line) > _LONGEST_LINE:
        raise BadInput(
            f"The prompt takes one line of under {_LONGEST_LINE:,} bytes, so nothing was saved. "
            f"Pipe the {what} in, or give {option} FILE."
        )
    if not line.endswith(b"\n"):
        raise Failure("Cancelled. Nothing was changed.")
    return line[:-1]


def _turn_off(terminal: int, mode: int) -> None:
    modes = termios.tcgetattr(terminal)
    modes[_LOCAL_MODES] &= ~mode
    termios.tcsetattr(terminal, termios.TCSANOW, modes)
