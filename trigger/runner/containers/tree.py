"""A container's processes, which the runner watches, freezes and kills without the engine."""

from __future__ import annotations

import os
import re
import signal
from collections.abc import Iterable
from pathlib import Path

from trigger.runner.kernel import as_owner_of
from trigger.runner.process_trees import processes
from trigger.runner.process_trees.cgroups import Cgroup
from trigger.runner.process_trees.processes import Process, Started
from trigger.runner.process_trees.trees import MARKER, ProcessTrees, SessionTree

_ROOT = "/sys/fs/cgroup"


class ContainerTree(SessionTree):
    """All descend from the launcher, and the kernel kills them with it."""

    def __init__(self, trees: ProcessTrees) -> None:
        super().__init__(trees.new_marker(), trees)
        self._launcher: Process | None = None
        self._watcher = 0
        self._parent = 0  # The main process's.
        self._freezer: Cgroup | None = None  # The container's own, if the runner may write to it.
        self._unified: Cgroup | None = None
        self._old_memory = ""  # Its memory cgroup, where that is of version 1.
        self._memory_limit = 0  # The kernel's, if it has one.
        self._use_when_killed: int | None = None

    def adopt(self, container: str, pid: int) -> bool:
        """Whether that number, which the engine gave, is the launcher's on this machine."""
        launcher = processes.find(pid)
        if launcher is None or processes.variable(pid, MARKER) != self.marker:
            return False
        self._launcher = launcher
        # A rootless engine may leave it in the cgroup of its caller, which is not to be touched.
        own = re.compile(rf"^\d+:([^:]*):(.*?{re.escape(container)}[^/\n]*)", re.MULTILINE)
        paths = dict(own.findall(os.fsdecode(processes.read(f"/proc/{pid}/cgroup"))))
        if "memory" in paths:
            self._old_memory = f"{_ROOT}/memory{paths['memory']}"
        if "" in paths:
            root = f"{_ROOT}/unified" if Path(_ROOT, "unified").is_dir() else _ROOT
            self._unified = Cgroup(root + paths[""])
            if self._trees.uses_cgroups and os.access(f"{self._unified.path}/cgroup.kill", os.W_OK):
                self._freezer = self._unified
        return True

    @property
    def is_running(self) -> bool:
        return self._launcher is not None and processes.is_running(self._launcher)

    def find_leader(self, watcher: str) -> int | None:
        """Its parent is the launcher's child that lacks this number in the container."""
        assert self._launcher
        for pid in processes.children(self._launcher.pid):
            if re.search(rf"^NSpid:.*\s{watcher}$".encode(), processes.status(pid), re.MULTILINE):
                self._watcher = pid
            else:
                self._parent = pid
        return next(iter(processes.children(self._parent)), None) if self._parent else None

    def stop_parent(self) -> bool:
        """Return whether it has stopped yet. The main process then stays as a zombie."""
        processes.send(self._parent, signal.SIGSTOP)
        return b"\nState:\tT" in processes.status(self._parent)

    def release_leader(self, leader: int) -> int:
        """Have it reaped. Return its status, or 0 if the kernel does not show that."""
        status = 0
        if self._parent in self._roots():
            if (zombie := processes.find(leader)) and zombie.parent == self._parent:
                with as_owner_of(f"/proc/{self._parent}/stat"):
                    status = int((processes.read(f"/proc/{leader}/stat").split() or [b"0"])[-1])
            processes.send(self._parent, signal.SIGCONT)
        return status

    def begin(self, started: Started, pipes: Iterable[int]) -> None:
        self.leader = started.pid

    def members(self) -> set[int]:
        found = processes.with_descendants(self._roots())
        return found if self.leader_exited else found - {self._parent}

    def is_empty(self) -> bool:
        return not (self.is_running and (self._roots() or not self._is_watched()))

    def _roots(self) -> set[int]:
        if not (self._launcher and self.is_running):
            return set()
        return set(processes.children(self._launcher.pid)) - {self._watcher}

    def _is_watched(self) -> bool:
        """A launcher that is being killed has no children, though it waits for them to die."""
        watcher = processes.find(self._watcher)
        return bool(watcher and not watcher.dead and self._watcher)

    def set_frozen(self, frozen: bool) -> None:
        if self._freezer:
            self._freezer.set_frozen(frozen)
        else:
            super().set_frozen(frozen)

    def kill(self) -> None:
        if not (self._launcher and self.is_running):
            return
        self._measure(self._launcher.pid)
        self._watcher = 0
        if self._freezer:
            self._freezer.kill()
            self._freezer.set_frozen(False)  # Or the engine would take it for paused.
        processes.send(self._launcher.pid, signal.SIGKILL)

    def limit(self, cpus: float | None, memory: int | None) -> bool:
        """The engine has set them, or tried to."""
        # Under systemd, crun may set it only on a cgroup within the one that has the id.
        names = "memory.max", "container/memory.max"
        limits = (self._memory_figure(name, "memory.limit_in_bytes") for name in names)
        self._memory_limit = next((most for most in limits if 0 < most <= (memory or 0)), 0)
        return self.may_run_out_of_memory

    @property
    def may_run_out_of_memory(self) -> bool:
        return bool(self._memory_limit)

    def use_when_killed_for_memory(self) -> int | None:
        """It is remembered, as the cgroup goes with the container."""
        if self._memory_limit and self._use_when_killed is None:
            events = self._memory_file("memory.events", "memory.oom_control")
            # The machine's running out is no `oom`. Version 1 does not tell the two apart.
            if re.search(rb"(?m)^oom_kill [1-9]", events) and b"\noom 0" not in events:
                self._use_when_killed = self._peak() or self._memory_limit
        return self._use_when_killed

    def _measure(self, launcher: int) -> None:
        """The launcher has reaped whatever has exited, and so holds its times."""
        stats = (
            processes.read(f"/proc/{pid}/stat") for pid in processes.with_descendants([launcher])
        )
        ticks = sum(sum(map(int, stat.rpartition(b")")[2].split()[11:15])) for stat in stats)
        self.add_usage(max(0.0, ticks * processes.TICK_SECONDS - self.cpu_seconds()), self._peak())

    def _peak(self) -> int:
        return self._memory_figure("memory.peak", "memory.max_usage_in_bytes")

    def _memory_figure(self, name: str, old_name: str) -> int:
        text = self._memory_file(name, old_name)
        return int(text) if text.strip().isdigit() else 0

    def _memory_file(self, name: str, old_name: str) -> bytes:
        if self._old_memory:
            return processes.read(f"{self._old_memory}/{old_name}")
        return processes.read(f"{self._unified.path}/{name}") if self._unified else b""
