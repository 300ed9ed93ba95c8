"""Enforcing a tree's memory limit by polling, where no cgroup enforces it.

What counts is what the kernel could not simply drop: private and shared memory, and swap.
"""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable

from trigger.runner.clock import lease_clock
from trigger.runner.kernel import as_owner_of
from trigger.runner.loop import Loop
from trigger.runner.process_trees import processes
from trigger.runner.process_trees.trees import ProcessTrees, Tree

LOOK_SECONDS = 0.2
_SECOND_LOOK_SECONDS = 0.05
_PAUSE_FACTOR = 20  # So a huge tree is looked at less often, and takes a twentieth of a CPU.
_MOST_LOOKS_A_SECOND = 250  # At all of a node's trees together.

_RESIDENT = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s*(\d+)", re.MULTILINE)
_SHARES = re.compile(rb"^(?:Pss_Anon|Pss_Shmem|SwapPss):\s*(\d+)", re.MULTILINE)
_SHARES_BEFORE_LINUX_5_3 = re.compile(rb"^(?:Pss|SwapPss):\s*(\d+)", re.MULTILINE)


class MemoryWatch:
    def __init__(
        self,
        trees: ProcessTrees,
        tree: Tree,
        limit: int,
        loop: Loop,
        on_over: Callable[[int], None],
    ) -> None:
        self._trees = trees
        self._tree = tree
        self._limit = limit
        self._loop = loop
        self._on_over = on_over
        self._is_stopped = False
        self._look_later(0)

    def stop(self) -> None:
        self._is_stopped = True

    def _look_later(self, work_seconds: float) -> None:
        spacing = len(self._trees.trees) / _MOST_LOOKS_A_SECOND
        pause = max(LOOK_SECONDS, spacing, _PAUSE_FACTOR * work_seconds)
        self._loop.call_at(lease_clock() + pause, self._look)

    def _look(self) -> None:
        """The cheap figure counts a shared page once for each process, so it is an upper bound."""
        if self._is_stopped:
            return
        began = time.thread_time()
        sizes = {pid: _resident(pid, self._tree.uid) for pid in self._tree.members()}
        work = time.thread_time() - began
        if sum(sizes.values()) <= self._limit:
            self._look_later(work)
            return

        def measure() -> tuple[int, float]:
            use = _lasting_use([pid for pid in sizes if sizes[pid]], self._limit)
            return use, work + time.thread_time()

        self._loop.in_thread(measure, lambda measured: self._on_measured(*measured))

    def _on_measured(self, use: int, work_seconds: float) -> None:
        if use <= self._limit:
            self._look_later(work_seconds)
        elif not self._is_stopped:
            self._on_over(use)


def _lasting_use(pids: Iterable[int], limit: int) -> int:
    """One look can count a page twice: a process exits during it, or is between vfork and exec."""
    first = {pid: _share(pid) for pid in pids}
    if (use := sum(first.values())) <= limit:
        return use
    time.sleep(_SECOND_LOOK_SECONDS)
    return sum(min(size, _share(pid)) for pid, size in first.items())


def _resident(pid: int, uid: int | None = None) -> int:
    """Nothing for a process of another user, whose memory must never get this tree killed."""
    status = processes.status(pid)
    return 0 if uid and processes.real_user(status) != uid else _bytes(_RESIDENT, status)


def _share(pid: int) -> int:
    """With each shared page divided among those that share it. The kernel walks them all."""
    with as_owner_of(path := f"/proc/{pid}/smaps_rollup"):
        rollup = processes.read(path)
    if not rollup:  # It has gone, or hides its pages.
        return _resident(pid)
    return _bytes(_SHARES if b"Pss_Anon" in rollup else _SHARES_BEFORE_LINUX_5_3, rollup)


def _bytes(fields: re.Pattern[bytes], text: bytes) -> int:
    return 1024 * sum(map(int, fields.findall(text)))
