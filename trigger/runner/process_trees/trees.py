"""An attempt's process tree: finding all of it, and freezing, signalling or killing it."""

from __future__ import annotations

import math
import os
import signal
from abc import ABC, abstractmethod
from collections.abc import Iterable

from trigger.runner.clock import lease_clock
from trigger.runner.process_trees import processes
from trigger.runner.process_trees.cgroups import Cgroup
from trigger.runner.process_trees.processes import Started

MARKER = "TICKWORK_TREE"
_MOST_PASSES = 20


class Tree(ABC):
    def __init__(self, marker: str) -> None:
        self.marker = marker
        self.created_at = lease_clock()
        self.uid: int | None = None  # The task's user, once that is known.
        self.leader: int | None = None  # The main process, and so the session and the group.
        self.leader_exited = False
        self.pipes: set[int] = set()  # By inode, where orphans are traced by them.
        self.seen: set[int] = set()  # Its members when they were last listed.
        self.peak_memory = 0
        self._reaped_cpu_seconds = 0.0

    @abstractmethod
    def begin(self, started: Started, pipes: Iterable[int]) -> None:
        """Note its main process, and the runner's ends of that process's pipes."""

    @abstractmethod
    def members(self) -> set[int]: ...

    @abstractmethod
    def is_empty(self) -> bool: ...

    @abstractmethod
    def set_frozen(self, frozen: bool) -> None: ...

    @abstractmethod
    def kill(self) -> None: ...

    def limit(self, cpus: float | None, memory: int | None) -> bool:
        """Have the kernel hold the tree to these. Return whether it does."""
        return False

    def use_when_killed_for_memory(self) -> int | None:
        return None

    def send(self, number: int) -> None:
        self.seen = self.members()
        # Else a shell could see its child end, and begin its next command before it is told.
        for pid in processes.parents_first(self.seen):
            processes.send(pid, number)

    def add_usage(self, cpu_seconds: float, peak_memory: int) -> None:
        """Count a process that has exited, with the children that it waited for."""
        self._reaped_cpu_seconds += cpu_seconds
        self.peak_memory = max(self.peak_memory, peak_memory)

    def cpu_seconds(self) -> float:
        return self._reaped_cpu_seconds

    def _send_to_group(self, number: int) -> None:
        # Once the leader has been reaped, its number may be given to an unrelated process.
        if self.leader is not None and not self.leader_exited:
            processes.send(-self.leader, number)


class CgroupTree(Tree):
    """The kernel keeps track, so no process gets away."""

    def __init__(self, marker: str, cgroup: Cgroup, *, can_limit: bool, reusable: bool) -> None:
        super().__init__(marker)
        self.cgroup = cgroup
        self.reusable = reusable
        self._can_limit = can_limit
        self._limits_memory = False
        self._earlier_cpu_seconds = math.inf

    def begin(self, started: Started, pipes: Iterable[int]) -> None:
        self.leader, self._earlier_cpu_seconds = started

    def members(self) -> set[int]:
        return self.cgroup.pids()

    def is_empty(self) -> bool:
        return not self.cgroup.is_populated()

    def set_frozen(self, frozen: bool) -> None:
        self.reusable = False
        self.cgroup.set_frozen(frozen)

    def kill(self) -> None:
        self.reusable = False
        self.seen |= self.members()
        self.cgroup.kill()
        self._send_to_group(signal.SIGKILL)  # A privileged task can move to another cgroup.

    def limit(self, cpus: float | None, memory: int | None) -> bool:
        if not self._can_limit:
            return False
        self.reusable &= cpus is None and memory is None
        try:
            self.cgroup.limit(cpus, memory)
        except OSError:
            return False
        self._limits_memory = memory is not None
        return True

    def use_when_killed_for_memory(self) -> int | None:
        return self.cgroup.use_when_killed_for_memory() if self._limits_memory else None

    def cpu_seconds(self) -> float:
        return max(self.cgroup.cpu_seconds() - self._earlier_cpu_seconds, super().cpu_seconds())


class SessionTree(Tree):
    """The main process's descendants, and those of the orphans that the runner adopted from it."""

    def __init__(self, marker: str, trees: ProcessTrees) -> None:
        super().__init__(marker)
        self._trees = trees

    def begin(self, started: Started, pipes: Iterable[int]) -> None:
        self.leader = started.pid
        self._trees.sessions.append(started.pid)
        self.pipes = {os.fstat(pipe).st_ino for pipe in pipes}

    def members(self) -> set[int]:
        has_leader = self.leader is not None and not self.leader_exited
        found = processes.with_descendants([self.leader] if self.leader and has_leader else [])
        # Orphans come second, so that a process whose parent exits meanwhile is not missed.
        return found | processes.with_descendants(self._trees.orphans_of(self))

    def is_empty(self) -> bool:
        return not self.members()

    def set_frozen(self, frozen: bool) -> None:
        self._send_until_all_have_it(signal.SIGSTOP if frozen else signal.SIGCONT)

    def kill(self) -> None:
        # Stopped first, a parent can neither fork nor orphan its children while they are listed.
        self._send_until_all_have_it(signal.SIGSTOP)
        self._send_to_group(signal.SIGKILL)
        self.send(signal.SIGKILL)

    def _send_until_all_have_it(self, number: int) -> None:
        self._send_to_group(number)
        signalled: set[int] = set()
        for _ in range(_MOST_PASSES):
            self.seen = self.members()
            if self.seen <= signalled:
                return
            for pid in self.seen - signalled:
                processes.send(pid, number)
            signalled |= self.seen


class ProcessTrees:
    """All of a runner's trees, but for those of containers, which leave it no orphans."""

    def __init__(self, runner_id: str, cgroup: Cgroup | None) -> None:
        self._runner_id = runner_id
        self._cgroup = cgroup
        self._spare_cgroups: list[Cgroup] = []  # Making and removing one costs more than a start.
        self._spawners_cgroup = cgroup and cgroup.child("0")
        self._owners: dict[int, Tree | None] = {}  # Of the orphans that are not yet reaped.
        self.uses_cgroups = cgroup is not None
        self.can_limit = cgroup is not None and cgroup.passes_controllers_on()
        self.trees: set[Tree] = set()
        self.sessions: list[int] = []  # Those that a successor could not find through a cgroup.
        self.spawner_pid: int | None = None
        self.helper_pid: int | None = None  # Of the one for containers.

    def new_marker(self) -> str:
        """Not to be guessed, or another user's process could pass for a member."""
        return f"{self._runner_id}.{os.urandom(12).hex()}"

    def create(self, name: str, *, limits_memory: bool) -> Tree:
        marker = self.new_marker()
        tree: Tree
        if self._cgroup is None:
            tree = SessionTree(marker, self)
        else:
            shares = not limits_memory  # A used cgroup has an earlier run's peak.
            spares = self._spare_cgroups
            cgroup = spares.pop() if shares and spares else self._cgroup.child(name)
            tree = CgroupTree(marker, cgroup, can_limit=self.can_limit, reusable=shares)
        self.trees.add(tree)
        return tree

    def route_spawner(self, tree: Tree) -> tuple[str | None, str | None]:
        """The cgroup in which the spawner is to start this tree, and the one to go to next.

        The two trade places, so that the spawner is there already.
        """
        if not isinstance(tree, CgroupTree) or self._spawners_cgroup is None:
            return None, None
        if tree.reusable:
            tree.cgroup, self._spawners_cgroup = self._spawners_cgroup, tree.cgroup
        return tree.cgroup.path, self._spawners_cgroup.path

    def remove(self, tree: Tree) -> None:
        self.trees.remove(tree)
        if isinstance(tree, CgroupTree):
            if tree.reusable:
                self._spare_cgroups.append(tree.cgroup)
            else:
                tree.cgroup.remove()
        elif tree.leader is not None:
            self.sessions.remove(tree.leader)

    def orphans_of(self, tree: Tree) -> list[int]:
        own = self.spawner_pid, self.helper_pid
        adopted = (pid for pid in processes.children(os.getpid()) if pid not in own)
        return [pid for pid in adopted if self._owner(pid) is tree]

    def note_reaped_orphan(self, pid: int, cpu_seconds: float, peak_memory: int) -> None:
        self._owners.pop(pid, None)
        for tree in self.trees:
            if pid in tree.seen:
                tree.seen.remove(pid)
                tree.add_usage(cpu_seconds, peak_memory)

    def _owner(self, pid: int) -> Tree | None:
        if self._owners.get(pid) not in self.trees:
            self._owners[pid] = self._trace(pid)
        return self._owners[pid]

    def _trace(self, pid: int) -> Tree | None:
        orphan = processes.find(pid)
        if orphan is None:
            return None
        born_by = orphan.started_at + processes.TICK_SECONDS
        older = [tree for tree in self.trees if tree.created_at <= born_by]
        for tree in older:
            if orphan.session == tree.leader or pid in tree.seen:
                return tree
        # A process cannot leave its user's runs for another's, whatever its marker and pipes.
        user = processes.real_user(processes.status(pid))
        if any(tree.uid == user for tree in older):
            older = [tree for tree in older if tree.uid in (user, 0)]
        marker, pipes = processes.variable(pid, MARKER), processes.open_pipes(pid)
        for tree in older:
            if marker == tree.marker or pipes & tree.pipes:
                return tree
        # Nothing shows its origin, so it is assigned only once a single candidate tree is left.
        return older[0] if len(older) == 1 else None
