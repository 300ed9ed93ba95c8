"""Copies of scripts that tasks can read, made once for each version and user."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from trigger.runner.clock import lease_clock
from trigger.runner.isolation.accounts import Account, isolates_tasks
from trigger.runner.kernel import grant_to_user
from trigger.runner.loop import Loop, Timer
from trigger.runner.protocol import ScriptFile
from trigger.runner.starts.script_formats import copy_runnable, default_interpreter
from trigger.runner.starts.script_metadata import LONGEST_HEAD, inline_metadata
from trigger.runner.starts.workspace import PASSABLE, remove_folder

MOST_IDLE_COPIES = 200
MOST_IDLE_BYTES = 512 * 1024 * 1024
PURGE_INTERVAL = 10


@dataclass
class Copy:
    path: Path
    source: Path
    ready: bool = False
    error: str = ""
    size: int = 0
    interpreter: list[str] = field(default_factory=list)
    metadata: str = ""  # Its dependencies, as PEP 723 has them.
    users: list[Callable[[], None]] = field(default_factory=list)

    def command(self, script: ScriptFile) -> list[str]:
        return [*(script.interpreter or self.interpreter), str(self.path), *script.args]


class ScriptCache:
    def __init__(self, folder: Path, loop: Loop) -> None:
        self._folder = folder
        self._loop = loop
        self._copies: dict[tuple[str, str, int], Copy] = {}  # Least recently used first.
        self._numbers = itertools.count(1)
        self._next_purge: Timer | None = None

    def acquire(self, script: ScriptFile, account: Account, wake: Callable[[], None]) -> Copy:
        """The script's copy. If it is not ready, `wake` is called when it is, or has failed."""
        key = (script.checksum, script.name, account.uid)
        copy = self._copies.pop(key, None)
        if copy is None or copy.error or (copy.ready and not copy.path.exists()):
            copy = self._begin_copy(script, account)
        self._copies[key] = copy
        copy.users.append(wake)
        return copy

    def release(self, copy: Copy, wake: Callable[[], None]) -> None:
        copy.users.remove(wake)

    def _begin_copy(self, script: ScriptFile, account: Account) -> Copy:
        self._evict()
        copy = Copy(
            self._folder / f"script-{next(self._numbers)}" / Path(script.name).name,
            Path(script.path),
        )
        self._purge_later()

        def finish(error: str) -> None:
            copy.error, copy.ready = error, not error
            for wake in list(copy.users):
                wake()

        self._loop.in_thread(lambda: _write(script, copy, account.uid), finish)
        return copy

    def _purge_later(self) -> None:
        if self._next_purge is None:
            self._next_purge = self._loop.call_at(lease_clock() + PURGE_INTERVAL, self._purge)

    def _purge(self) -> None:
        """Remove the copies of deleted scripts, whose own files the trigger has removed."""
        for key, copy in self._idle().items():
            if not copy.source.exists():
                del self._copies[key]
                remove_folder(copy.path.parent)
        self._next_purge = None
        if self._copies:
            self._purge_later()

    def _idle(self) -> dict[tuple[str, str, int], Copy]:
        return {
            key: copy
            for key, copy in self._copies.items()
            if not copy.users and (copy.ready or copy.error)
        }

    def _evict(self) -> None:
        idle = self._idle()
        count, size = len(idle), sum(copy.size for copy in idle.values())
        for key, copy in idle.items():
            if count < MOST_IDLE_COPIES and size <= MOST_IDLE_BYTES:
                return
            del self._copies[key]
            remove_folder(copy.path.parent)
            count, size = count - 1, size - copy.size


def _write(script: ScriptFile, copy: Copy, uid: int) -> str:
    """Return what went wrong, if anything. The copy stays the runner's, so no task can edit it."""
    try:
        copy.path.parent.mkdir(mode=0o700)  # Until the file is private.
        with copy.path.open("xb") as target:
            copy.path.chmod(0o500)
            copy_runnable(copy.source, target)
            copy.size = target.tell()
        if isolates_tasks():
            grant_to_user(copy.path, uid)
        copy.path.parent.chmod(PASSABLE)
        copy.interpreter = default_interpreter(copy.path)
        with copy.path.open("rb") as file:
            copy.metadata = inline_metadata(file.read(LONGEST_HEAD))
    except (OSError, ValueError) as error:
        remove_folder(copy.path.parent)
        return f"The script {script.name} cannot be copied for the task: {error}"
    return ""
