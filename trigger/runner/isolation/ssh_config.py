"""Keeping ssh usable in a user namespace.

There root's files seem another user's, and ssh refuses to include such a file in its configuration.
"""

# pathlib and glob would be a large part of the spawner's size.
# ruff: noqa: PTH118, PTH120, PTH123, PTH208

import os
from collections.abc import Iterator
from contextlib import suppress

from trigger.runner.isolation import mounts

MAIN_FILES = ("/etc/ssh/ssh_config", "/usr/etc/ssh/ssh_config")  # The second is openSUSE's.


def copy_includes() -> None:
    """Put a copy that is the user's own in the place of each included file."""
    contents: dict[str, bytes] = {}
    unread = list(MAIN_FILES)
    while unread:
        if (path := unread.pop()) not in contents:
            with suppress(OSError), open(path, "rb") as file:
                contents[path] = file.read()
                unread += _includes(os.fsdecode(contents[path]), os.path.dirname(MAIN_FILES[0]))
    if included := {path: data for path, data in contents.items() if path not in MAIN_FILES}:
        with suppress(OSError):  # Tasks that do not use ssh should start all the same.
            mounts.replace_files(included)


def _includes(config: str, folder: str) -> Iterator[str]:
    """A pattern is taken for all of its folder, as a copy too many does no harm."""
    for line in config.splitlines():
        words = line.replace("=", " ", 1).replace('"', "").split()
        if not words or words[0].lower() != "include":
            continue
        for path in (os.path.join(folder, word) for word in words[1:]):
            parent, name = os.path.split(path)
            with suppress(OSError):
                names = os.listdir(parent) if "*" in name else [name]
                yield from (os.path.join(parent, each) for each in names)
