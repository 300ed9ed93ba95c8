"""Asking before something is destroyed."""

import sys
from typing import Annotated

import typer

from tickwork.cli.errors import BadInput, Failure
from tickwork.cli.terminal import harmless

YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


def has_keyboard() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def confirm(question: str, yes: bool) -> None:
    """Return only if the answer is yes."""
    if yes:
        return
    if not has_keyboard():
        raise BadInput(f"{question} There is no terminal to ask on: add --yes to go ahead.")
    ask(f"{question} [y/N] ")
    answer = ""
    try:
        answer = sys.stdin.buffer.readline().decode(errors="replace")
    finally:
        if not answer.endswith("\n"):  # Ctrl-C or Ctrl-D.
            print(file=sys.stderr)
    if answer.strip().lower() not in ("y", "yes"):
        raise Failure("Cancelled. Nothing was changed.")


def ask(prompt: str) -> None:
    print(harmless(prompt), end="", file=sys.stderr, flush=True)
