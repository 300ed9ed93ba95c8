"""Control groups (version 2), which hold a process and whatever it starts."""

# pathlib would be a large part of the spawner's size.
# ruff: noqa: PTH102, PTH106, PTH120

from __future__ import annotations

import os
import resource
from contextlib import suppress
from functools import cache

from trigger.runner.process_trees.processes import read

MOST_PROCESSES = 10_000  # Of one run, threads included.
_KERNEL = "/proc/sys/kernel"
_CONTROLLERS = {b"cpu", b"memory", b"pids"}
_CPU_PERIOD = 100_000  # Microseconds.


@cache
def most_processes(parent: str) -> int:
    """For one run below this cgroup. A fork bomb must not use up a limit that others share."""
    # The kernel sets `threads-max` by the machine's memory. systemd gives a service this share.
    shares = {f"{_KERNEL}/threads-max": 0.15, f"{_KERNEL}/pid_max": 0.5}
    while parent != "/":
        shares[f"{parent}/pids.max"] = 0.5
        parent = os.path.dirname(parent)
    limits = [(read(path).strip(), share) for path, share in shares.items()]
    limits.append((b"%d" % resource.getrlimit(resource.RLIMIT_NPROC)[0], 0.5))
    return int(min([MOST_PROCESSES, *(int(n) * share for n, share in limits if n.isdigit())]))


class Cgroup:
    def __init__(self, path: str) -> None:
        self.path = path

    @classmethod
    def own(cls) -> Cgroup | None:
        """This process's cgroup, if it is visible here."""
        _, found, rest = (b"\n" + read("/proc/self/cgroup")).partition(b"\n0::")
        name = os.fsdecode(rest.partition(b"\n")[0]) + "/"
        for mount in os.fsdecode(read("/proc/self/mountinfo")).splitlines():
            root, mount_point = mount.split()[3:5]
            above = root.rstrip("/") + "/"
            if found and " - cgroup2 " in mount and name.startswith(above):
                return cls(f"{mount_point}/{name.removeprefix(above)}".rstrip("/"))
        return None

    def child(self, name: str) -> Cgroup:
        return Cgroup(f"{self.path}/{name}")

    def create(self) -> None:
        with suppress(FileExistsError):
            os.mkdir(self.path)

    def create_if_usable(self) -> bool:
        """Create it, unless that is forbidden or the kernel cannot kill a cgroup (before 5.14)."""
        with suppress(OSError):
            self.create()
            parent = os.path.dirname(self.path)
            if (
                os.access(f"{parent}/cgroup.procs", os.W_OK)
                and os.access(f"{self.path}/cgroup.kill", os.W_OK)
                and read(f"{self.path}/cgroup.type") == b"domain\n"
            ):
                return True
        self.remove()
        return False

    def is_machines_root(self) -> bool:
        return not read(f"{self.path}/cgroup.type")

    def has_controllers(self) -> bool:
        return _CONTROLLERS.issubset(read(f"{self.path}/cgroup.controllers").split())

    def passes_controllers_on(self) -> bool:
        return _CONTROLLERS.issubset(read(f"{self.path}/cgroup.subtree_control").split())

    def pass_controllers_on(self) -> None:
        self._write("cgroup.subtree_control", b"+" + b" +".join(sorted(_CONTROLLERS)))

    def limit(self, cpus: float | None, memory: int | None) -> None:
        self._write("pids.max", b"%d" % most_processes(os.path.dirname(self.path)))
        if cpus is not None:
            self._write("cpu.max", b"%d %d" % (round(cpus * _CPU_PERIOD), _CPU_PERIOD))
        if memory is not None:
            self._write("memory.oom.group", b"1")  # All die together, the main process too.
            with suppress(FileNotFoundError):  # The kernel keeps no account of swap.
                self._write("memory.swap.max", b"0")
            self._write("memory.max", b"%d" % memory)

    def use_when_killed_for_memory(self) -> int | None:
        """None unless its own limit had a process killed: the machine's running out is no `oom`."""
        events = dict(line.split() for line in read(f"{self.path}/memory.events").splitlines())
        if not (int(events.get(b"oom", 0)) and int(events.get(b"oom_kill", 0))):
            return None
        return int(read(f"{self.path}/memory.peak") or read(f"{self.path}/memory.max") or 0)

    def enter(self, pid: int = 0) -> None:
        """Move this process here, or else the calling one."""
        self._write("cgroup.procs", b"%d" % pid)

    def own_pids(self) -> set[int]:
        # A process of another PID namespace is listed as 0, and to `kill` that means the caller.
        return set(map(int, read(f"{self.path}/cgroup.procs").split())) - {0}

    def pids(self) -> set[int]:
        return {pid for folder, _, _ in os.walk(self.path) for pid in Cgroup(folder).own_pids()}

    def is_populated(self) -> bool:
        return b"populated 1" in read(f"{self.path}/cgroup.events")

    def cpu_seconds(self) -> float:
        words = read(f"{self.path}/cpu.stat").split(maxsplit=2)
        return int(words[1]) / 1e6 if words else 0.0

    def set_frozen(self, frozen: bool) -> None:
        with suppress(FileNotFoundError):
            self._write("cgroup.freeze", b"1" if frozen else b"0")

    def kill(self) -> None:
        with suppress(OSError):  # It has been removed. Callers wait until it is empty anyway.
            self._write("cgroup.kill", b"1")

    def remove(self) -> None:
        for folder, _, _ in os.walk(self.path, topdown=False):
            with suppress(OSError):
                os.rmdir(folder)

    def _write(self, name: str, value: bytes) -> None:
        descriptor = os.open(f"{self.path}/{name}", os.O_WRONLY)
        try:
            os.write(descriptor, value)
        finally:
            os.close(descriptor)
