"""Which Python packages a run asks for. Root does this, so it only looks, and parses nothing."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from tickwork.bundles.manifest import Entry
from trigger.runner.bundles.packed import Packed
from trigger.runner.starts.script_metadata import LONGEST_HEAD, inline_metadata, text_of

_MOST_WORDS = 200

_PYTHON = re.compile(r"(?<![\w/.-])python(?:3(\.\d+)?)?(?![\w.])")
_WORD = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s'";&|()<>]+)""")
_PROJECT = re.compile(r"^[ \t]*(\[[ \t]*(project|tool\.poetry)[ \t]*[\].]|project\.)", re.M)
_WORKSPACE = re.compile(r"^[ \t]*\[[ \t]*tool\.uv\.workspace", re.M)
_REQUIREMENT = re.compile(r"^[ \t]*[^#\s]", re.M)


class Needs(NamedTuple):
    source: str  # For people: the files that ask.
    file: str = ""  # The one of the bundle that decides.
    blocks: tuple[str, ...] = ()  # Or else scripts' inline metadata, as TOML.


def python_in(words: str) -> str | None:
    """The Python of the PATH that these words of a command name first."""
    found = _PYTHON.search(words)
    return found and f"python3{found[1] or ''}"


def of_command(packed: Packed, command: str, folder: str) -> Needs | None:
    """Those of the bundle's scripts that a command names, when it starts in this folder."""
    blocks = {
        file.path: block
        for file in _named_files(packed, command, folder)
        if (block := inline_metadata(packed.head(file, LONGEST_HEAD)))
    }
    return Needs(", ".join(blocks), blocks=tuple(sorted({*blocks.values()}))) if blocks else None


def of_bundle(packed: Packed) -> Needs | None:
    def text(name: str) -> str:
        return text_of(packed.head(file, LONGEST_HEAD)) if (file := packed.file(name)) else ""

    pyproject = text("pyproject.toml")
    is_project = _PROJECT.search(pyproject) or _WORKSPACE.search(pyproject)
    applies = {
        "uv.lock": is_project,
        "pylock.toml": True,
        "poetry.lock": is_project,
        "requirements.txt": _REQUIREMENT.search(text("requirements.txt")),
        "pdm.lock": is_project,
        "pyproject.toml": is_project,
    }
    return next(
        (Needs(name, name) for name in applies if applies[name] and packed.file(name)), None
    )


def _named_files(packed: Packed, command: str, folder: str) -> Iterator[Entry]:
    words = ["".join(parts) for parts in _WORD.findall(command)[:_MOST_WORDS]]
    for before, word in zip(["", *words], words):
        path = re.sub(r"^\$\{?TICKWORK_BUNDLE\}?", "/", word)
        path = path if path.startswith("/") else f"{folder}/{path}"
        if before == "cd":
            folder = path
        module = f"{folder}/{word.replace('.', '/')}"
        for name in (f"{module}.py", f"{module}/__main__.py") if before == "-m" else (path,):
            file = packed.file(name)
            # Not a shell script, which may hold a block within a here-document.
            if file and (name.endswith(".py") or re.match(rb"#!.*python", packed.head(file, 200))):
                yield file
