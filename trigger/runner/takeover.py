"""One runner to a node folder: taking over from the last, and killing what it left."""

from __future__ import annotations

import fcntl
import json
import os
import signal
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from trigger.runner import abandoned
from trigger.runner.errors import RunnerError
from trigger.runner.process_trees import processes
from trigger.runner.process_trees.cgroups import Cgroup
from trigger.runner.process_trees.processes import Process
from trigger.runner.process_trees.trees import MARKER
from trigger.runner.wire import from_known_fields

EXIT_SECONDS = 2.0  # For a runner that is already on its way out to journal its results.
KILL_SECONDS = 20.0
_RECORD_NAME = "runner.json"
_RECORD_BYTES = 1024


@dataclass
class Record:
    """What a successor needs in order to clear up."""

    runner_id: str
    pid_space: str
    pid: int
    started_at: float
    workspace: str
    cgroup: str | None
    lease_until: float = 0.0
    sessions: list[int] = field(default_factory=list)


def pid_space() -> str:
    """Names this boot and this container. A pid from another means nothing here."""
    first = processes.find(1)
    namespace = os.path.realpath("/proc/self/ns/pid").rpartition("/")[2]
    return f"{processes.boot_id()} {namespace} {first.started_at if first else ''}"


class RunnerLock:
    """The lock that a node's runner holds for life, on the file that holds its record."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / _RECORD_NAME
        self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        self._size = max(os.fstat(self._descriptor).st_size, _RECORD_BYTES)

    def take_over(self) -> None:
        """Return once nothing is left of the last runner or its tasks."""
        if not processes.wait_for(self._try_lock, EXIT_SECONDS):
            if (holder := _read(self._path)) and holder.pid_space == pid_space():
                process = Process(holder.pid, 0, 0, holder.started_at, dead=False)
                processes.kill_and_wait(process, KILL_SECONDS)
            if not processes.wait_for(self._try_lock, EXIT_SECONDS):
                raise RunnerError(f"another runner holds {self._path}, and cannot be killed")
        if last := _read(self._path):
            _kill_leftovers(last, self._path.parent)

    def write(self, record: Record) -> None:
        # In place and padded: that needs no new room on a full disk.
        content = json.dumps(vars(record)).encode().ljust(self._size)
        os.pwrite(self._descriptor, content, 0)
        self._size = len(content)

    def leave(self) -> None:
        """Note that there is nothing to clear up."""
        with suppress(OSError):
            os.pwrite(self._descriptor, b" " * self._size, 0)

    def _try_lock(self) -> bool:
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True


def clear_up_after(node_folder: str, runner_pid: int) -> None:
    """Kill a dead runner's tasks, unless a successor has seen to it."""
    record = _read(Path(node_folder, _RECORD_NAME))
    if record is not None and record.pid == runner_pid:
        _kill_leftovers(record, Path(node_folder))


def _read(path: Path) -> Record | None:
    try:
        record: Record = from_known_fields(Record, json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError, AttributeError):
        return None
    return record


def _kill_leftovers(last: Record, node_folder: Path) -> None:
    cgroup = Cgroup(last.cgroup) if last.cgroup else None
    leftovers = _Leftovers(last)

    def kill_all() -> bool:
        found = leftovers.find()
        for number in (signal.SIGSTOP, signal.SIGKILL):  # None may react to another's death.
            for pid in found:
                processes.send(pid, number)
        if cgroup is not None and cgroup.is_populated():
            cgroup.kill()
            return False
        return not found

    if not processes.wait_for(kill_all, KILL_SECONDS):
        pids = sorted(leftovers.find() | (cgroup.pids() if cgroup else set()))
        raise RunnerError(f"processes of the last runner's tasks cannot be killed: {pids[:10]}")
    if cgroup is not None:
        cgroup.remove()
    with suppress(OSError):
        abandoned.keep_or_remove(Path(last.workspace), node_folder)


class _Leftovers:
    """The processes with a dead runner's marker or in its sessions, and their descendants."""

    def __init__(self, last: Record) -> None:
        self._last = last
        self._sessions: set[int] = set()
        if last.pid_space == pid_space():
            # The runner's own session holds its spawner. A session with no member from before the
            # lease's end may be an unrelated one that was given the same number.
            recorded = {last.pid, *last.sessions}
            self._sessions = {
                process.session
                for process in processes.everything()
                if process.session in recorded and process.started_at <= last.lease_until
            }

    def find(self) -> set[int]:
        own_session = os.getsid(0)
        living = [
            process
            for process in processes.everything()
            if not process.dead and process.session not in (0, own_session)
        ]
        prefix = f"{self._last.runner_id}."
        roots = [
            process.pid
            for process in living
            if process.session in self._sessions
            or processes.variable(process.pid, MARKER).startswith(prefix)
        ]
        family = processes.with_descendants(roots)
        self._sessions |= family  # Any of them may lead a session of its own.
        return {process.pid for process in living if process.pid in family}
