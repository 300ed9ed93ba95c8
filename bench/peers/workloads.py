"""The work, and the figure that each round of it gives. Every time comes from the jobs' stamps.

A system takes part in a workload if it has the method that the workload `needs`:

- `burst(job, runs)` and `serial_burst(job, runs, tasks)` queue every run, then let them go.
- `mixed_burst(job, runs)` does the same over ten projects, with serial tasks and retries. A
  peer that has none of those runs its plain burst, which can only flatter it.
- `herd(job, schedules)` makes schedules that are due in one second, and returns that second.
  Tickwork's are spread over the ten projects.
- `kicker(job)` and `direct_kicker(job)` return a function that asks for a run, and returns when.
- `chain(job, steps)` starts steps of which each waits for the one before.
- `processes()` and `trigger_processes()` return those that count as the idle system.

Every system has a `name`, and a `settle()` that returns once all its runs are on record as
successes. So no work is left over for another system's turn. One that has `notice_turn(system)`
is told whose turn begins.
"""

import math
import random
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bench.peers.job import Job, NoFigure
from bench.peers.processes import cpu_seconds, pss_bytes

System = Any
MILLISECOND = 1e6
# A random pause, so that kicks do not fall in step with anyone's polling.
PAUSE_SECONDS = (0.05, 0.1)


@dataclass(frozen=True)
class Sizes:
    runs: int = 1000
    serial_tasks: int = 100
    schedules: int = 100
    kicks: int = 15
    steps: int = 20
    idle_seconds: int = 4


@dataclass(frozen=True)
class Workload:
    flag: str
    title: str
    unit: str
    needs: str
    measure: Callable[[System, Job, Sizes], float]

    @property
    def more_is_better(self) -> bool:
        return self.unit == "runs/s"


def burst(system: System, job: Job, sizes: Sizes) -> float:
    system.burst(job, sizes.runs)
    return _rate(_stamps(system, job, sizes.runs))


def serial_burst(system: System, job: Job, sizes: Sizes) -> float:
    system.serial_burst(job, sizes.runs, sizes.serial_tasks)
    return _rate(_stamps(system, job, sizes.runs))


def mixed_burst(system: System, job: Job, sizes: Sizes) -> float:
    system.mixed_burst(job, sizes.runs)
    return _rate(_stamps(system, job, sizes.runs))


def herd(system: System, job: Job, sizes: Sizes) -> float:
    due = system.herd(job, sizes.schedules) * 10**9
    stamps = _stamps(system, job, sizes.schedules)
    if stamps[0] < due:
        raise NoFigure(f"{system.name} began the herd before it was due.")
    return (stamps[math.ceil(0.99 * len(stamps)) - 1] - due) / MILLISECOND


def kick(system: System, job: Job, sizes: Sizes) -> float:
    return _median_delay(system, job, system.kicker(job), sizes.kicks)


def direct_kick(system: System, job: Job, sizes: Sizes) -> float:
    return _median_delay(system, job, system.direct_kicker(job), sizes.kicks)


def chain(system: System, job: Job, sizes: Sizes) -> float:
    system.chain(job, sizes.steps)
    return 1000 / _rate(_stamps(system, job, sizes.steps))


def idle_memory(system: System, job: Job, sizes: Sizes) -> float:
    return pss_bytes(system.processes()) / 2**20


def idle_cpu(system: System, job: Job, sizes: Sizes) -> float:
    processes = system.trigger_processes()
    before, began = cpu_seconds(processes), time.monotonic()
    time.sleep(sizes.idle_seconds)
    return 100 * (cpu_seconds(processes) - before) / (time.monotonic() - began)


def _stamps(system: System, job: Job, count: int) -> list[int]:
    job.await_runs(count)
    system.settle()
    return job.stamps(count)


def _rate(stamps: list[int]) -> float:
    return (len(stamps) - 1) / ((stamps[-1] - stamps[0]) / 1e9)


def _median_delay(system: System, job: Job, ask: Callable[[], int], kicks: int) -> float:
    asked = []
    for count in range(1, kicks + 1):
        asked.append(ask())
        time.sleep(random.uniform(*PAUSE_SECONDS))
        job.await_runs(count)
    pairs = zip(_stamps(system, job, kicks), asked, strict=True)
    return statistics.median(stamp - time_asked for stamp, time_asked in pairs) / MILLISECOND


MIXED_BURST = Workload("mixed", "Mixed burst", "runs/s", "mixed_burst", mixed_burst)
BURST = Workload("burst", "Lone burst", "runs/s", "burst", burst)
SERIAL_BURST = Workload("serial", "Burst of serial tasks", "runs/s", "serial_burst", serial_burst)
HERD = Workload("herd", "Herd, p99 lateness", "ms", "herd", herd)
KICK = Workload("kick", "Kick", "ms", "kicker", kick)
DIRECT_KICK = Workload("kick", "Kick without HTTP", "ms", "direct_kicker", direct_kick)
CHAIN = Workload("chain", "Chain, each hop", "ms", "chain", chain)
IDLE_CPU = Workload("idle", "Idle CPU", "% of a core", "trigger_processes", idle_cpu)
IDLE_MEMORY = Workload("idle", "Idle memory, PSS", "MiB", "processes", idle_memory)
WORKLOADS = (
    MIXED_BURST,
    BURST,
    SERIAL_BURST,
    HERD,
    KICK,
    DIRECT_KICK,
    CHAIN,
    IDLE_CPU,
    IDLE_MEMORY,
)
