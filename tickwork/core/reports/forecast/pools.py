"""How many slots the coming runs want of a group or a node, against how many it has."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tickwork.core.reports.forecast.simulation import Block


class Peak(NamedTuple):
    wanted: int
    at: float


@dataclass
class Pool:
    target: str  # See `targets`.
    slots: int
    _blocks: list[tuple[str, Block]] = field(default_factory=list)

    @property
    def title(self) -> str:
        return self.target.replace(":", " ")

    def add(self, task: str, blocks: Sequence[Block], slots_a_run: int) -> None:
        self._blocks += [(task, Block(start, end, n * slots_a_run)) for start, end, n in blocks]

    def peaks(self, edges: Sequence[float]) -> list[Peak]:
        """The most that is wanted at one moment between each edge and the next."""
        peaks = [Peak(0, edge) for edge in edges[:-1]]
        for start, end, wanted in self._levels():
            for column in range(max(0, bisect_right(edges, start) - 1), len(peaks)):
                if edges[column] >= end:
                    break
                if wanted > peaks[column].wanted:
                    peaks[column] = Peak(wanted, max(start, edges[column]))
        return peaks

    def tasks_at(self, moment: float) -> list[str]:
        moment += 0.001  # As a peak's time is rounded.
        return sorted({task for task, block in self._blocks if block.start <= moment < block.end})

    def _levels(self) -> Iterator[tuple[float, float, int]]:
        changes: Counter[float] = Counter()
        for _, block in self._blocks:
            # To the millisecond, or a rounding error could make one block touch the next.
            changes[round(block.start, 3)] += block.runs
            changes[round(block.end, 3)] -= block.runs
        level, since = 0, 0.0
        for moment in sorted(changes):
            if level:
                yield since, moment, level
            level, since = level + changes[moment], moment
