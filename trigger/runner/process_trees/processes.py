"""What /proc says about processes, and signals to them. Any of them may vanish at any time."""

# pathlib would be a large part of the spawner's size.
# ruff: noqa: PTH110, PTH115, PTH208

from __future__ import annotations

import os
import re
import signal
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from trigger.runner.clock import lease_clock
from trigger.runner.kernel import as_owner_of

TICK_SECONDS = 1 / os.sysconf("SC_CLK_TCK")
_READ_BYTES = 65536
_KERNEL_LISTS_CHILDREN = os.path.exists("/proc/thread-self/children")


class Process(NamedTuple):
    pid: int
    parent: int
    session: int
    started_at: float  # On the lease clock, rounded down to a tick.
    dead: bool


def read(path: str) -> bytes:
    """A kernel file's content, or nothing if it has gone or is not ours to read."""
    try:
        descriptor = os.open(path, os.O_RDONLY)  # `open` would double the system calls.
        try:
            content = b""
            while more := os.read(descriptor, _READ_BYTES):
                content += more
            return content
        finally:
            os.close(descriptor)
    except OSError:
        return b""


def boot_id() -> str:
    """Changes whenever the machine restarts. Empty where the system does not tell."""
    return read("/proc/sys/kernel/random/boot_id").decode().strip()


def find(pid: int) -> Process | None:
    # The fields are counted from the end of the name, which may hold spaces and brackets.
    fields = read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
    if not fields:
        return None
    # A process whose first thread has exited looks like a zombie while its other threads run.
    dead = fields[0] in b"ZX" and int(fields[17]) <= 1
    return Process(pid, int(fields[1]), int(fields[3]), int(fields[19]) * TICK_SECONDS, dead)


def name(pid: int) -> str:
    return " ".join(read(f"/proc/{pid}/comm").decode(errors="replace").split())


def cpu_nanoseconds(pid: int) -> int:
    """Of all its threads. /proc counts in ticks, and would miss a slow trickle of work."""
    try:
        return time.clock_gettime_ns(~pid << 3 | 2)  # The id that `clock_getcpuclockid` gives.
    except OSError:
        return 0


def is_busy(pid: int) -> bool:
    """Whether a thread of it waits for a CPU or a disk."""
    stats = (read(f"/proc/{pid}/task/{each}/stat") for each in _numbers_in(f"/proc/{pid}/task"))
    return any(stat.rpartition(b") ")[2][:1] in (b"R", b"D") for stat in stats)


def status(pid: int) -> bytes:
    """Once a process's first thread has exited, only the others tell of its memory."""
    text = read(f"/proc/{pid}/status")
    if b"\nVmRSS:" not in text and (threads := _numbers_in(f"/proc/{pid}/task")):
        return read(f"/proc/{pid}/task/{threads[-1]}/status")
    return text


def real_user(status: bytes) -> int | None:
    found = re.search(rb"^Uid:\s*(\d+)", status, re.MULTILINE)
    return int(found[1]) if found else None


def everything() -> list[Process]:
    return [process for pid in _numbers_in("/proc") if (process := find(pid))]


def children(pid: int) -> list[int]:
    if not _KERNEL_LISTS_CHILDREN:
        return [process.pid for process in everything() if process.parent == pid]
    return [
        int(child)
        for thread in _numbers_in(f"/proc/{pid}/task")
        for child in read(f"/proc/{pid}/task/{thread}/children").split()
    ]


def descends_from(process: Process, ancestor: int) -> bool:
    """Also true if the process exits meanwhile, as its ancestry can then not be checked."""
    line = process
    while line.parent != ancestor:
        if parent := find(line.parent):
            line = parent
        elif (again := find(line.pid)) is None:
            return True
        elif again.parent == line.parent:  # The top, or one that /proc hides.
            return False
        else:
            line = again
    return True


def with_descendants(pids: Iterable[int]) -> set[int]:
    found: set[int] = set()
    unvisited = list(pids)
    while unvisited:
        pid = unvisited.pop()
        if pid not in found:
            found.add(pid)
            unvisited += children(pid)
    return found


def parents_first(pids: set[int]) -> list[int]:
    """Numbers do not tell, as they wrap round."""
    below: dict[int, list[int]] = {}
    for process in filter(None, map(find, pids)):
        below.setdefault(process.parent if process.parent in pids else 0, []).append(process.pid)
    ordered = below.pop(0, [])
    for pid in ordered:
        ordered += below.pop(pid, [])
    # What is left had a parent that exited meanwhile.
    return ordered + [pid for rest in below.values() for pid in rest]


def variable(pid: int, name: str) -> str:
    """A variable of the environment that the process was started with."""
    with as_owner_of(path := f"/proc/{pid}/environ"):
        environment = b"\0" + read(path)
    value = environment.partition(f"\0{name}=".encode())[2].partition(b"\0")[0]
    return value.decode(errors="replace")


def open_pipes(pid: int) -> set[int]:
    """The inode numbers of the pipes that the process holds."""
    inodes = set()
    with as_owner_of(folder := f"/proc/{pid}/fd"):
        for descriptor in _numbers_in(folder):
            with suppress(OSError):
                target = os.readlink(f"{folder}/{descriptor}")
                if target.startswith("pipe:["):
                    inodes.add(int(target[6:-1]))
    return inodes


def send(pid: int, number: int) -> bool:
    """Signal a process, or a group if `pid` is negative. Return whether anything got it."""
    try:
        os.kill(pid, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def is_running(process: Process) -> bool:
    """Whether this very process runs, and not a later one that was given its number."""
    now = find(process.pid)
    return now is not None and now.started_at == process.started_at and not now.dead


def kill_and_wait(process: Process, seconds: float) -> None:
    if is_running(process):
        send(process.pid, signal.SIGKILL)
        wait_for(lambda: not is_running(process), seconds)


def wait_for(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = lease_clock() + seconds
    while not condition():
        if lease_clock() > deadline:
            return False
        time.sleep(0.01)
    return True


def _numbers_in(folder: str) -> list[int]:
    try:
        return [int(name) for name in os.listdir(folder) if name.isdigit()]
    except OSError:
        return []


class Started(NamedTuple):
    pid: int
    earlier_cpu_seconds: float  # What its cgroup had used before.
