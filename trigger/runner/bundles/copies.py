"""The private copies in which runs start. The next one is made ahead, as copying takes a while."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from trigger.runner.clock import lease_clock
from trigger.runner.isolation.accounts import Account
from trigger.runner.loop import Loop
from trigger.runner.starts.workspace import remove_folder

MOST_SPARES = 32
MOST_SPARE_BYTES = 512 * 1024 * 1024
SPARE_SECONDS = 26 * 3600  # Enough for a daily task.
PURGE_INTERVAL = 10

Check = Callable[[], None]  # Raises if the work is no longer wanted.


class Original(NamedTuple):
    entry: Path  # In the cache.
    size: int
    copy: Callable[[Path, Account, Check], None]


@dataclass
class _Spare:
    size: int
    made_at: float
    path: Path | None = None
    is_done: threading.Event = field(default_factory=threading.Event)


class Copies:
    """Threads call this. Until a run takes it, a copy is in a folder that no task can enter."""

    def __init__(self, workspace: Path, loop: Loop) -> None:
        self._folder = workspace / "copies"
        self._loop = loop
        self._numbers = itertools.count(1)
        self._spares: dict[tuple[Path, int], _Spare] = {}  # The oldest first.
        self._lock = threading.Lock()
        self._is_purging = False

    def take(self, original: Original, account: Account, check: Check) -> Path:
        with self._lock:
            spare = self._spares.pop((original.entry, account.uid), None)
        if spare and spare.is_done.wait() and spare.path and spare.path.exists():
            return spare.path
        return self._make(original, account, check)

    def make_ahead(self, original: Original, account: Account) -> None:
        if original.size > MOST_SPARE_BYTES // 2:
            return
        spare = _Spare(original.size, lease_clock())
        with self._lock:
            if self._spares.setdefault((original.entry, account.uid), spare) is not spare:
                return
        try:
            with suppress(OSError, ValueError):  # The next run will say what is wrong.
                spare.path = self._make(original, account, lambda: None)
        finally:
            spare.is_done.set()
        self._purge()
        self._loop.hand_over(self._purge_later)

    def _make(self, original: Original, account: Account, check: Check) -> Path:
        self._folder.mkdir(0o700, exist_ok=True)
        path = self._folder / str(next(self._numbers))
        try:
            original.copy(path, account, check)
        except Exception:
            remove_folder(path)
            raise
        return path

    def _purge_later(self) -> None:
        def again(_: None) -> None:
            self._is_purging = False
            self._purge_later()

        if self._spares and not self._is_purging:
            self._is_purging = True
            at = lease_clock() + PURGE_INTERVAL
            self._loop.call_at(at, lambda: self._loop.in_thread(self._purge, again))

    def _purge(self) -> None:
        """Remove the spares that are too many, too old, or of what has left the cache."""
        unwanted, size = [], 0
        with self._lock:
            for count, (key, spare) in enumerate(reversed(list(self._spares.items())), 1):
                size += spare.size
                is_kept = (
                    count <= MOST_SPARES
                    and size <= MOST_SPARE_BYTES
                    and lease_clock() < spare.made_at + SPARE_SECONDS
                    and key[0].exists()
                )
                if spare.is_done.is_set() and not is_kept:
                    unwanted.append(self._spares.pop(key).path)
        for path in filter(None, unwanted):
            remove_folder(path)
