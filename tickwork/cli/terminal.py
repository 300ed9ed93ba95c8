"""Text for a terminal."""

import json
import os
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

# Control characters, lone surrogates, and the marks that reorder or break a line.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    """One line that cannot drive a terminal: control characters are spelt out."""
    spaced = re.sub(r"\r?\n|\t", " ", text)
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), spaced)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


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
