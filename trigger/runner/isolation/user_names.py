"""Giving a project's user a name, without which ssh, git and psql refuse to work.

The machine's own files stay as they are. The task starts in a mount namespace whose /etc/passwd
and /etc/group have one more line.
"""

# pathlib would be a large part of the spawner's size.
# ruff: noqa: PTH116, PTH123

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from trigger.runner import kernel
from trigger.runner.clock import lease_clock
from trigger.runner.isolation import mounts

FRESH_SECONDS = 10.0  # A namespace misses users added later, and may miss later mounts.
_MOST_KEPT = 128  # With more projects at work, each start would make one.


class UserNames:
    def __init__(self) -> None:
        self._namespaces: dict[int, int] = {}  # By user. Making one costs more than a start.
        self._stale_at = 0.0

    @property
    def keeps_any(self) -> bool:
        return bool(self._namespaces)

    def drop_stale(self) -> None:
        if lease_clock() >= self._stale_at or len(self._namespaces) >= _MOST_KEPT:
            while self._namespaces:
                os.close(self._namespaces.popitem()[1])
            self._stale_at = lease_clock() + FRESH_SECONDS

    @contextmanager
    def naming(self, uid: int, name: str) -> Iterator[None]:
        """Within this the user has the name, if root may mount here."""
        if self._home is None:
            yield
            return
        self.drop_stale()
        try:
            if uid in self._namespaces:
                mounts.enter(self._namespaces[uid])
            else:
                _unshare_with(uid, name)
                self._namespaces[uid] = mounts.open_own()
            yield
        finally:
            mounts.enter(self._home)

    @cached_property
    def _home(self) -> int | None:
        return mounts.open_own() if kernel.works_in_a_child(_try_out) else None


def _try_out() -> None:
    root = os.stat("/")
    mounts.enter(mounts.open_own())
    if not os.path.samestat(root, os.stat("/")):
        raise OSError("entering a namespace would leave the chroot")
    _unshare_with(1, "trial")


def _unshare_with(uid: int, name: str) -> None:
    lines = {
        # The full name too, without which git refuses to commit.
        "/etc/passwd": f"{name}:x:{uid}:{uid}:{name}:/nonexistent:/bin/sh",
        "/etc/group": f"{name}:x:{uid}:",
    }
    contents = {}
    for path, line in lines.items():
        with open(path, "rb") as file:
            contents[path] = file.read().rstrip(b"\n") + f"\n{line}\n".encode()
    mounts.unshare(mounts.NEW_MOUNTS)
    mounts.replace_files(contents)
