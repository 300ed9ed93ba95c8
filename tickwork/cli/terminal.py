"""Text for a terminal."""

import json
import os
import re
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from rich.console import Console

# Control characters, lone surrogates, and the marks that reorder or break a line.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOURS = {
    31: ("failed", "crashed", "missed", "bad_schedule", "open"),
    32: ("succeeded", "alive", "scheduled", "ok", "delivered"),
    33: ("paused", "draining", "warning", "acknowledged"),
    36: ("running",),
}


def harmless(text: str) -> str:
    """One line that cannot drive a terminal: control characters are spelt out."""
    spaced = re.sub(r"\r?\n|\t", " ", text)
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), spaced)


def has_colour(out: TextIO) -> bool:
    return out.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def coloured(state: str) -> str:
    """A state, for stdout."""
    code = next((code for code, states in _COLOURS.items() if state in states), None)
    return f"\x1b[{code}m{state}\x1b[0m" if code and has_colour(sys.stdout) else state


def note(line: str, out: TextIO | None = None) -> None:
    """Print a line for people: by default to stderr, where it is no part of the result."""
    print(harmless(line), file=out or sys.stderr, flush=True)


def print_json(value: object, indent: int | None = 2) -> None:
    print(json.dumps(value, indent=indent), flush=True)


def print_json_list(items: Iterable[object]) -> None:
    """An item a line, in flat memory."""
    opening = "["
    for item in items:
        print(opening, json.dumps(item), sep="\n  ", end="")
        opening = ","
    print("[]" if opening == "[" else "\n]")


def console(*, stderr: bool = False) -> "Console":
    """Prints text as it is, never as markup. It has no colour in a pipe, or with NO_COLOR."""
    from rich.console import Console

    return Console(
        stderr=stderr,
        markup=False,
        emoji=False,
        highlight=False,
        color_system=None if os.environ.get("NO_COLOR") else "auto",
    )
