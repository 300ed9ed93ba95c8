"""What Tickwork should reach, and whether it did."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from bench.peers import workloads
from bench.peers.workloads import Workload

# Each round's figure, by workload and by the name of the system.
Results = dict[Workload, dict[str, list[float]]]
TICKWORK, BARE, CELERY = "Tickwork", "Bare loop", "Celery"


@dataclass(frozen=True)
class Target:
    """A bound on Tickwork's median, as a multiple of a peer's, or of its own at other work."""

    workload: Workload
    rival: str | Workload
    bound: float

    @property
    def comparison(self) -> str:
        return "at least" if self.workload.more_is_better else "at most"


@dataclass(frozen=True)
class Verdict:
    target: Target
    rival: str
    ratio: float

    @property
    def is_met(self) -> bool:
        if self.target.workload.more_is_better:
            return self.ratio >= self.target.bound
        return self.ratio <= self.target.bound


TARGETS = (
    Target(workloads.MIXED_BURST, BARE, 0.4),
    Target(workloads.MIXED_BURST, workloads.BURST, 0.8),
    Target(workloads.MIXED_BURST, CELERY, 1.5),
    Target(workloads.BURST, BARE, 0.5),
    Target(workloads.HERD, BARE, 2.5),
    Target(workloads.KICK, CELERY, 2),
    Target(workloads.CHAIN, CELERY, 1.5),
)


def judge(results: Results) -> Iterator[Verdict]:
    """A verdict on each target whose systems were measured. Celery's best pool is the rival."""
    for target in TARGETS:
        ours, rivals = _medians(results, target.workload).get(TICKWORK), _rivals(results, target)
        if ours is not None and rivals:
            best = (max if target.workload.more_is_better else min)(rivals, key=rivals.get)
            yield Verdict(target, best, ours / rivals[best])


def _rivals(results: Results, target: Target) -> dict[str, float]:
    if isinstance(target.rival, Workload):
        ours = _medians(results, target.rival).get(TICKWORK)
        return {} if ours is None else {target.rival.title: ours}
    medians = _medians(results, target.workload)
    return {name: median for name, median in medians.items() if name.startswith(target.rival)}


def _medians(results: Results, workload: Workload) -> dict[str, float]:
    return {name: statistics.median(rounds) for name, rounds in results.get(workload, {}).items()}
