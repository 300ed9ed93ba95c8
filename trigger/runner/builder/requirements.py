"""Reading a requirements file as pip does, into what uv and pip then treat alike."""

from __future__ import annotations

import json
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from .errors import Failure
from .indexes import Indexes
from .inputs import VARIABLE, Inputs

_SHORT = {
    "-r": "--requirement",
    "-c": "--constraint",
    "-i": "--index-url",
    "-f": "--find-links",
    "-e": "--editable",
}
_SWITCHES = ("--no-index", "--pre", "--prefer-binary", "--require-hashes")
_THE_BUNDLE = re.compile(r"\./?(\[.*\])?")
_URL = re.compile(r"(https?|file)://")


@dataclass
class Requirements:
    lines: list[str] = field(default_factory=list)
    editables: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    switches: set[str] = field(default_factory=set)
    is_locked: bool = False  # Whether the lines are all that is needed.


def read_text(path: Path) -> str:
    """However it was saved: PowerShell's `>` writes UTF-16."""
    data = path.read_bytes()
    return re.sub(r"\r\n?", "\n", data.decode(json.detect_encoding(data), "replace"))


def read(path: Path, indexes: Indexes, inputs: Inputs) -> Requirements:
    reader = _Reader(indexes, inputs)
    reader.read(path, reader.found.lines)
    return reader.found


class _Reader:
    def __init__(self, indexes: Indexes, inputs: Inputs) -> None:
        self.found = Requirements()
        self._indexes = indexes
        self._inputs = inputs
        self._seen: set[tuple[Path, bool]] = set()

    def read(self, path: Path, lines: list[str]) -> None:
        if (reading := (path.resolve(), lines is self.found.lines)) in self._seen:
            return
        self._seen.add(reading)
        self._inputs.add_file(path)
        text = re.sub(r"(^|[ \t])#.*", "", read_text(path), flags=re.M).replace("\\\n", "")
        for line in filter(None, map(str.strip, text.replace("\\", "/").splitlines())):
            if _THE_BUNDLE.fullmatch(line):  # So that a change to its code needs no build.
                line = f"-e {line}"
            if re.match(r"-e|--editable", line):
                self.found.editables.append(self._without_logins(line))
            elif line.startswith("-"):
                self._read_options(line, path, lines)
            else:
                lines.append(self._without_logins(line))

    def _without_logins(self, line: str) -> str:
        """The installer fills in the variables, so no value is written to a file."""
        line = self._indexes.logins.take(line)
        for found in VARIABLE.finditer(line):
            self._indexes.logins.take_from_variable(found[1], self._inputs.expand(found[0]))
        return line

    def _read_options(self, line: str, file: Path, lines: list[str]) -> None:
        try:
            words = shlex.split(line)[::-1]
        except ValueError:
            raise Failure(f"{file.name} has an option whose quotes are not closed") from None
        while words:
            word = words.pop()
            if word[:2] in _SHORT:
                name, value = _SHORT[word[:2]], word[2:].lstrip("=")
            else:
                name, _, value = word.partition("=")
            if name in _SWITCHES:
                self.found.switches.add(name)
                self._indexes.is_off |= name == "--no-index"
            elif value or words:
                self._read_option(name, value or words.pop(), file, lines)
            else:
                raise Failure(
                    f"{file.name} has the option {name}, which is unknown or lacks a value"
                )

    def _read_option(self, name: str, written: str, file: Path, lines: list[str]) -> None:
        indexes = self._indexes
        value = self._inputs.expand(indexes.logins.take(written))
        if name in ("--requirement", "--constraint") and not _URL.match(value):
            if not (path := file.parent / value).is_file():
                raise Failure(f"{file.name} names {written}, which is not in the bundle")
            self.read(path, self.found.constraints if name == "--constraint" else lines)
        elif name == "--index-url":
            indexes.main, indexes.extra = self._index(value), []
        elif name == "--extra-index-url":
            indexes.extra.append(self._index(value))
        elif name == "--find-links":
            indexes.add_links(value, file.parent)
        elif name == "--trusted-host":
            indexes.trusted.append(value)
        elif name != "--use-feature":  # Those are pip's, and change nothing that is installed.
            self.found.lines.append(f"{name} {self._without_logins(written)}")

    def _index(self, url: str) -> str:
        if _URL.match(url):
            return url
        self._inputs.add_file(folder := self._inputs.source / url)
        return folder.resolve().as_uri()
