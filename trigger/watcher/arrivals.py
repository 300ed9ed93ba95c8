"""Which files have settled or gone, and are yet to be reported.

It polls, as NFS tells of no change that another machine makes. A file has settled when two looks,
`settle` apart on this machine's steady clock, found the same stamp. Its times are only compared
with each other, so no clock need be right.
"""

# ruff: noqa: PTH116

from __future__ import annotations

import errno
import os
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, Protocol

from tickwork.common import file_patterns
from tickwork.common.file_patterns import MOST_FILES, MOST_REPORTED
from trigger.watcher.folders import Folders, Match
from trigger.watcher.stamps import checksum_of, examine, stamp_of

# After a look, so many times its length pass before the next of its kind.
LISTING_REST = 10
SWEEP_REST = 50
LONGEST_REST = 600.0
FULL_QUEUE_REST = 2.0
FULL_QUEUE_OFFER = 10


class Node(Protocol):
    def pulse(self) -> None: ...
    def known_files(self) -> Iterator[tuple[str, str]]: ...
    def report(self, problem: str, files: list[dict[str, str]], **absent: list[str]) -> int: ...


class _Waiting(NamedTuple):
    stamp: str
    settle: float
    settles_at: float
    sample: str | None = None  # Once it has settled, so that a full queue has it read only once.


def _folder_of(path: str) -> str:
    return path[: path.rindex("/") + 1]


class Arrivals:
    def __init__(
        self,
        patterns: Sequence[tuple[str, float]],
        user: str,
        node: Node,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._folders = Folders(patterns, user, node.pulse)
        self._node = node
        self._clock = clock
        self._known: dict[str, str] = {}  # The stamps that the gateway has, by path.
        self._has_asked = False
        self._waiting: dict[str, _Waiting] = {}  # The oldest first.
        self._absent: dict[str, list[str]] = {"gone": [], "hidden": []}  # As in a `FileReport`.
        self._identities: dict[str, tuple[int, int]] = {}  # Of the folders, at the last look.
        self._matched = 0
        self._notice = ""  # A problem that is no folder's.
        self._is_held = False
        self._reported_problem: str | None = None
        self._list_at = self._sweep_at = self._offer_at = float("-inf")

    @property
    def is_blind(self) -> bool:
        return bool(self._folders.problems) and not self._matched

    def step(self) -> bool:
        """Return whether there is more to report at once."""
        began = self._clock()
        if began >= self._sweep_at:
            self._look(is_sweep=True)
            self._sweep_at = self._after_rest(began, SWEEP_REST)
        elif began >= self._list_at:
            if self._folders.have_changed():
                self._look(is_sweep=False)
            self._list_at = self._after_rest(began, LISTING_REST)
        return self._report()

    def _after_rest(self, began: float, factor: int) -> float:
        now = self._clock()
        return now + min(LONGEST_REST, factor * (now - began))

    def _look(self, *, is_sweep: bool) -> None:
        """Only a sweep asks after every file, and so finds one that was rewritten in place."""
        if not self._has_asked:
            if not any(self._folders.matches()) and self._folders.problems:
                return
            self._known, self._has_asked = dict(self._node.known_files()), True
        present: set[str] = set()
        changed: list[tuple[int, Match, str]] = []
        self._notice = ""
        for match in self._folders.matches():
            if (path := match.path) in present:
                continue
            known = self._known.get(path, "")
            if not is_sweep and (path in self._waiting or known.startswith(f"{match.inode}:")):
                present.add(path)
            elif status := self._status(match):
                present.add(path)
                if self._is_news(path, stamp := stamp_of(status), len(changed)):
                    changed.append((status.st_mtime_ns, match, stamp))
        for _, match, stamp in sorted(changed):
            self._wait(match.path, stamp, match.settle)
        self._matched = len(present)
        self._forget_all_but(present)

    def _status(self, match: Match) -> os.stat_result | None:
        """None unless it is an ordinary file, or a link to one."""
        try:
            status = os.stat(match.path)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
                self._folders.note(_folder_of(match.path), error)
            return None
        finally:
            self._node.pulse()
        if stat.S_ISDIR(status.st_mode) and match.inode is None:
            shown = file_patterns.readable(match.path)
            self._notice = f"{shown} is a folder. For its files, write {shown}/*"
        return status if stat.S_ISREG(status.st_mode) else None

    def _is_news(self, path: str, stamp: str, noticed: int) -> bool:
        if waiting := self._waiting.get(path):
            return stamp != waiting.stamp
        if path in self._known:
            return stamp != self._known[path]
        if is_full := len(self._known) + len(self._waiting) + noticed >= MOST_FILES:
            self._notice = f"over {MOST_FILES:,} files match, so new ones wait until others go"
        return not is_full

    def _wait(self, path: str, stamp: str, settle: float) -> None:
        self._waiting.pop(path, None)
        self._waiting[path] = _Waiting(stamp, settle, self._clock() + settle)

    def _forget_all_but(self, present: set[str]) -> None:
        for path in self._waiting.keys() - present:
            del self._waiting[path]
        unread = tuple(self._folders.problems)
        before, self._identities = self._identities, self._folders.identities()
        mounted = {folder for folder, it in self._identities.items() if before.get(folder) == it}
        if not before:  # At the first look, only an empty folder may be a bare mount point.
            mounted = set(map(_folder_of, present))
        for path in self._known.keys() - present:
            if not path.startswith(unread):
                del self._known[path]
                kind = "gone" if _folder_of(path) in mounted else "hidden"
                self._absent[kind].append(file_patterns.quoted(path))

    def _report(self) -> bool:
        for kind, paths in self._absent.items():  # First, as one of those may be back.
            if paths:
                self._node.report(self._problem(), [], **{kind: paths[-MOST_REPORTED:]})
                self._reported_problem = self._problem()
                del paths[-MOST_REPORTED:]
                return True
        files = {} if self._clock() < self._offer_at else self._settled()
        if not (files or self._problem() != self._reported_problem):
            return False
        self._reported_problem = self._problem()
        taken = self._node.report(self._reported_problem, [*files.values()])
        for path in islice(files, taken):
            self._known[path] = self._waiting.pop(path).stamp
        if files:
            self._is_held = taken < len(files)
            self._offer_at = self._clock() + (FULL_QUEUE_REST if self._is_held else 0)
        return True

    def _settled(self) -> dict[str, dict[str, str]]:
        now, files = self._clock(), {}
        due = (path for path, waiting in self._waiting.items() if waiting.settles_at <= now)
        for path in list(islice(due, FULL_QUEUE_OFFER if self._is_held else MOST_REPORTED)):
            waiting = self._waiting[path]
            try:
                file = self._examine(path, waiting)
            except OSError:  # If it is still there, a later look finds it.
                del self._waiting[path]
                continue
            finally:
                self._node.pulse()
            if file["stamp"] == waiting.stamp:
                files[path] = file
            else:
                self._wait(path, file["stamp"], waiting.settle)
        self._is_held &= bool(files)
        return files

    def _examine(self, path: str, waiting: _Waiting) -> dict[str, str]:
        file = examine(path)
        if file["stamp"] == waiting.stamp and waiting.sample is None:
            sample = checksum_of(path, self._node.pulse)
            self._waiting[path] = waiting = waiting._replace(sample=sample)
            file = examine(path)  # It may have changed while it was read.
        return {**file, "sample": waiting.sample or ""}

    def _problem(self) -> str:
        problems = sorted(self._folders.problems.values())
        held = "files wait for room in the queue" if self._is_held else ""
        more = f"{len(problems) - 3:,} more folders cannot be read" if problems[3:] else ""
        return "; ".join(filter(None, [*problems[:3], more, self._notice, held]))
