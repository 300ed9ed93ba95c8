"""The processes that an attempt's main process leaves behind, and whether they still work."""

import math
from collections import Counter

from trigger.runner.process_trees import processes
from trigger.runner.process_trees.trees import Tree

IDLE_SECONDS = 5.0
NOTICE_SECONDS = 10.0  # After so long, the log says why the attempt goes on.
_LOOK_SECONDS = 0.5
_NAMES_SHOWN = 5


class Background:
    """They count as idle only together: in a pipeline, one waits while another works."""

    def __init__(self, tree: Tree, now: float) -> None:
        self.since = now
        self._tree = tree
        self._cpu_times: dict[int, int] = {}
        self._looked_at = -math.inf
        self._worked_at = self._thawed_at = now

    def is_idle(self, now: float) -> bool:
        """Every read and write takes CPU time, so that and a wait for the disk cover all I/O."""
        if now >= self._looked_at + _LOOK_SECONDS:
            cpu_times = {pid: processes.cpu_nanoseconds(pid) for pid in self._tree.members()}
            if cpu_times != self._cpu_times or any(map(processes.is_busy, cpu_times)):
                self._worked_at = now
            self._cpu_times, self._looked_at = cpu_times, now
        return self._looked_at - self._worked_at >= IDLE_SECONDS

    def note_frozen(self, now: float) -> None:
        """They are frozen, which is not to be taken for idle."""
        self._worked_at = self._thawed_at = now

    def is_lasting(self, now: float) -> bool:
        return now > self._thawed_at + NOTICE_SECONDS

    def names(self) -> str:
        """Only the programs' names: their arguments may hold a password."""
        counts = Counter(filter(None, map(processes.name, sorted(self._tree.members()))))
        shown = [name if count == 1 else f"{name} ({count})" for name, count in counts.items()]
        return ", ".join(shown[:_NAMES_SHOWN]) + (", ..." if len(shown) > _NAMES_SHOWN else "")
