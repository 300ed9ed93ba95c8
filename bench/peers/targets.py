"""What Tickwork should reach, and whether it did."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from bench.peers import workloads
from bench.peers.workloads import Workload

# Each round's figure, by workload and by the name of the system.
Results = dict[Workload, dict[str, list[float]]]
TICKWORK, BARE, CELERY, AIRFLOW = "Tickwork", "Bare loop", "Celery", "Airflow"
COMPARISONS = {"at least": float.__ge__, "at most": float.__le__, "below": float.__lt__}


@dataclass(frozen=True)
class Target:
    """A bound on Tickwork's median: as a multiple of a peer's, or without one as it is."""

    workload: Workload
    peer: str | None
    comparison: str
    bound: float


@dataclass(frozen=True)
class Verdict:
    target: Target
    rival: str | None
    value: float

    @property
    def is_met(self) -> bool:
        return COMPARISONS[self.target.comparison](self.value, self.target.bound)


TARGETS = (
    Target(workloads.BURST, BARE, "at least", 0.5),
    Target(workloads.BURST, CELERY, "at least", 2.5),
    Target(workloads.HERD, BARE, "at most", 2.5),
    Target(workloads.HERD, CELERY, "at most", 0.5),
    Target(workloads.KICK, CELERY, "at most", 2),
    Target(workloads.CHAIN, CELERY, "at most", 2),
    Target(workloads.CHAIN, AIRFLOW, "at most", 1 / 50),
    Target(workloads.IDLE_CPU, None, "below", 1),
    Target(workloads.IDLE_MEMORY, CELERY, "below", 1),
)


def judge(results: Results) -> Iterator[Verdict]:
    """A verdict on each target whose systems were measured. Celery's best pool is the rival."""
    for target in TARGETS:
        figures = results.get(target.workload, {})
        medians = {name: float(statistics.median(rounds)) for name, rounds in figures.items()}
        if TICKWORK not in medians:
            continue
        if target.peer is None:
            yield Verdict(target, None, medians[TICKWORK])
        elif rivals := [name for name in medians if name.startswith(target.peer)]:
            best = (max if target.workload.more_is_better else min)(rivals, key=medians.get)
            yield Verdict(target, best, medians[TICKWORK] / medians[best])
