"""The patterns of `on: file`, which a node follows and its gateway checks. They are a shell's."""

from __future__ import annotations

import re
from collections.abc import Callable
from fnmatch import translate
from functools import lru_cache
from urllib.parse import quote_from_bytes, unquote_to_bytes

MOST_FILES = 200_000  # That one task's patterns may match on one node.
MOST_REPORTED = 200  # In one call. With the longest paths, that still fits a request.
LONGEST = 1000

_REFUSED = {
    r"\A(?!/)": "Give the whole path, from its first /, as in /srv/in/*.csv.",
    r"/\.?\Z": "This names a folder. For its files, end it in /*.",
    r"\s\Z|[\0-\x1f]": "It ends in a space, or has a control character.",
    r"/\.\.(/|\Z)": "Write the path without `..`.",
    r"\*\*": "`**` is not known. Write a `*` for each level of folders, as in /srv/in/*/*.csv.",
    r"\{[^/{}]*,[^/{}]*\}": "`{a,b}` is not known. Give each pattern an item of its own.",
    r"\$[{(]|\{\{": "Nothing is filled into a pattern. Write it out, or use `*`.",
}


def problem(pattern: str) -> str:
    if len(pattern) > LONGEST:
        return f"A pattern may have {LONGEST:,} characters."
    ranges = re.findall(r"([^/])-([^/\]])", " ".join(re.findall(r"\[[^/\]]*\]", pattern)))
    if any(first > last for first, last in ranges if first not in "[!"):
        return "A range in brackets goes upwards, as in [a-z]. For a - itself, put it last."
    return next((why for form, why in _REFUSED.items() if re.search(form, pattern)), "")


def parts(pattern: str) -> list[str]:
    return [part for part in pattern.split("/") if part not in ("", ".")]


def has_wildcard(part: str) -> bool:
    return any(character in part for character in "*?[")


@lru_cache(1024)
def matcher(part: str) -> Callable[[str], object]:
    """A wildcard does not match a first dot, with which rsync and others hide unfinished files."""
    return re.compile(("" if part.startswith(".") else r"(?!\.)") + translate(part)).match


def matches(pattern: str, path: str) -> bool:
    root, *names = path.split("/")
    wanted = parts(pattern)
    if root or "\0" in path or len(names) != len(wanted) or {"", ".", ".."}.intersection(names):
        return False
    return all(matcher(part)(names[level]) for level, part in enumerate(wanted))


def quoted(path: str) -> str:
    """A name is any bytes, which neither JSON nor a database's text can hold."""
    return quote_from_bytes(path.encode(errors="surrogateescape"))


def unquoted(text: str) -> str:
    return unquote_to_bytes(text).decode(errors="surrogateescape")


def readable(path: str) -> str:
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")
