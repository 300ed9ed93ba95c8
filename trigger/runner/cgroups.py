"""Control groups (version 2), which hold a process and whatever it starts."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Self

from trigger.runner.processes import read


class Cgroup:
    def __init__(self, path: str) -> None:
        self.path = path

    @classmethod
    def own(cls) -> Self | None:
        """This process's cgroup, if it is visible here."""
        _, found, rest = (b"\n" + read("/proc/self/cgroup")).partition(b"\n0::")
        name = Path(os.fsdecode(rest.partition(b"\n")[0]))
        for mount in os.fsdecode(read("/proc/self/mountinfo")).splitlines():
            root, mount_point = mount.split()[3:5]
            if found and " - cgroup2 " in mount and name.is_relative_to(root):
                return cls(str(mount_point / name.relative_to(root)))
        return None

    def child(self, name: str) -> "Cgroup":
        return Cgroup(f"{self.path}/{name}")

    def create(self) -> None:
        Path(self.path).mkdir(exist_ok=True)

    def create_if_usable(self) -> bool:
        """Create it, unless that is forbidden or the kernel cannot kill a cgroup (before 5.14)."""
        with suppress(OSError):
            self.create()
            parent = Path(self.path).parent
            if (
                os.access(parent / "cgroup.procs", os.W_OK)
                and os.access(f"{self.path}/cgroup.kill", os.W_OK)
                and read(f"{self.path}/cgroup.type") == b"domain\n"
            ):
                return True
        self.remove()
        return False

    def enter(self) -> None:
        """Move the calling process here."""
        self._write("cgroup.procs", b"0")

    def pids(self) -> set[int]:
        listed = (read(f"{folder}/cgroup.procs") for folder, _, _ in os.walk(self.path))
        # A process of another PID namespace is listed as 0, and to `kill` that means the caller.
        return {int(pid) for pids in listed for pid in pids.split()} - {0}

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
                Path(folder).rmdir()

    def _write(self, name: str, value: bytes) -> None:
        descriptor = os.open(f"{self.path}/{name}", os.O_WRONLY)
        try:
            os.write(descriptor, value)
        finally:
            os.close(descriptor)
