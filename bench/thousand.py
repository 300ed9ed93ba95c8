"""What each run costs a node that has a thousand at once, beside one that has a hundred."""

import argparse
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import psutil

from bench.installation import DATABASES, installation
from bench.peers.processes import cpu_seconds
from tests.support.cluster import Cluster
from tests.support.waiting import wait_until

FLAT = 1.5  # How much more a run may cost among many than among few.
IDLE_TARGET = 1.0  # Percent of a core, with no runs.
USUAL_FILE_LIMIT = 1024
PARTS = ("trigger", "runner", "spawner")
EXTRA_RUNS = 15
DEADLINE = 60

Figures = dict[str, float]


class Usage(NamedTuple):
    kibibytes: float
    descriptors: int
    cpu_seconds: float


def usage(process: psutil.Process) -> Usage:
    return Usage(process.memory_info().rss / 1024, process.num_fds(), cpu_seconds([process]))


class Trial:
    """A new trigger, and runs that each sleep until a named pipe is closed."""

    def __init__(self, cluster: Cluster, runs: int, idle_seconds: float) -> None:
        from tests.support.domain import define

        self._cluster = cluster
        self._runs = runs
        self._idle_seconds = idle_seconds
        self._name = name = f"node-{runs}"
        self._trigger = cluster.trigger(name, f"--slots={runs + 1}")
        self._gate = cluster.shared / f"{name}.gate"
        os.mkfifo(self._gate, 0o644)
        stamp = f"date +%s%N >> {cluster.shared / name}"
        self._sleeper = define(
            f"sleeper-{runs}",
            command=f"exec < {self._gate}; {stamp}; read -r _ || true",
            concurrency=None,
        )
        self._extra = define(f"extra-{runs}", command=stamp, concurrency=None)
        self._lateness_of_one_more()  # The first run has imports and look-ups to pay for.
        runner = next(p for p in cluster.runners(name) if p.ppid() == self._trigger.process.pid)
        self._processes = [psutil.Process(runner.ppid()), runner, *runner.children()]
        self.figures: Figures = {}

    def measure(self) -> None:
        empty = self._usage()
        self.idle_when_empty = sum(self._idle_percent())
        with self._sleeping_runs() as started:
            self.figures["Starting them, ms a run"] = 1000 * started / self._runs
            self._note_sizes(empty)
            for part, percent in zip(PARTS, self._idle_percent(), strict=True):
                self.figures[f"Idle CPU of the {part}, µs a second and run"] = (
                    1e4 * percent / self._runs
                )
            lateness = statistics.median(self._lateness_of_one_more() for _ in range(EXTRA_RUNS))
            self.figures["One more run starts after, ms"] = 1000 * lateness
        self.figures["Ending them, ms a run"] = self._time_until_all("succeeded", lambda: None)
        with self._sleeping_runs():
            self.figures["Stopping them, ms a run"] = self._time_until_all("stopped", self._stop)
        if left := self._cluster.task_processes():
            sys.exit(f"{len(left)} processes have outlived their runs.")
        self._trigger.process.terminate()
        self._trigger.wait()

    def _usage(self) -> list[Usage]:
        return [usage(process) for process in self._processes]

    def _note_sizes(self, empty: list[Usage]) -> None:
        for part, before, now in zip(PARTS, empty, self._usage(), strict=True):
            growth = now.kibibytes - before.kibibytes, now.descriptors - before.descriptors
            self.figures[f"Memory of the {part}, KiB a run"] = growth[0] / self._runs
            self.figures[f"Descriptors of the {part}, a run"] = growth[1] / self._runs

    def _idle_percent(self) -> list[float]:
        time.sleep(1)  # For the last reports.
        before = self._usage()
        time.sleep(self._idle_seconds)
        pairs = zip(before, self._usage(), strict=True)
        return [100 * (b.cpu_seconds - a.cpu_seconds) / self._idle_seconds for a, b in pairs]

    @contextmanager
    def _sleeping_runs(self) -> Iterator[float]:
        """Yields the seconds from their release until the last had started."""
        from tests.support.domain import request_run
        from tickwork.core import hold

        with self._gate.open("r+b", buffering=0):
            hold.hold(by="bench")
            for _ in range(self._runs):
                request_run(self._sleeper)
            yield self._time_until_started(self._runs, lambda: hold.release(by="bench"))

    def _lateness_of_one_more(self) -> float:
        from tests.support.domain import request_run

        lateness = self._time_until_started(1, lambda: request_run(self._extra))
        wait_until(lambda: not self._extra.runs.unfinished().exists(), "the extra run to end")
        return lateness

    def _time_until_started(self, runs: int, cause: Callable[[], object]) -> float:
        """From when the cause has been committed, to the last stamp."""
        earlier = len(self._cluster.lines(self._name))
        began = time.time()
        cause()
        wait_until(
            lambda: len(self._cluster.lines(self._name)) == earlier + runs,
            f"{runs} runs to start",
            DEADLINE,
        )
        return max(map(int, self._cluster.lines(self._name))) / 1e9 - began

    def _stop(self) -> None:
        from django.db import transaction

        from tickwork.core import control
        from tickwork.core.clock import database_now
        from tickwork.core.models import Cause

        runs = list(self._sleeper.runs.unfinished().values_list("pk", flat=True))
        with transaction.atomic():
            control.end(runs, Cause.REQUESTED, "stopped by bench", database_now())

    def _time_until_all(self, state: str, cause: Callable[[], None]) -> float:
        """Milliseconds a run, until the database has every result."""
        began = time.monotonic()
        cause()
        wait_until(lambda: not self._sleeper.runs.unfinished().exists(), "the end", DEADLINE)
        seconds = time.monotonic() - began
        if (count := self._sleeper.runs.filter(state=state).count()) != self._runs:
            sys.exit(f"{self._runs} runs should have {state}, and {count} have.")
        return 1000 * seconds / self._runs


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=DATABASES, default="mariadb")
    parser.add_argument("--few", type=int, default=100)
    parser.add_argument("--many", type=int, default=1000)
    parser.add_argument("--idle-seconds", type=float, default=6)
    options = parser.parse_args()
    if not 0 < options.few < options.many or options.idle_seconds <= 0:
        parser.error("Every number must be positive, and --few less than --many.")
    trials = []
    with installation(options.database) as cluster:
        hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (USUAL_FILE_LIMIT, hard_limit))
        for runs in (options.few, options.many):
            trials.append(Trial(cluster, runs, options.idle_seconds))
            trials[-1].measure()
    few, many = trials
    print(f"| Runs at once | {options.few:,} | {options.many:,} | At most {FLAT} times |")
    print("|---|---|---|---|")
    for name, small in few.figures.items():
        small, large = round(small, 1), round(many.figures[name], 1)
        print(f"| {name} | {small:.1f} | {large:.1f} | {verdict(large <= FLAT * small)} |")
    idle = max(few.idle_when_empty, many.idle_when_empty)
    print(
        f"\nWith no runs, the three processes use {idle:.2f}% of a core; "
        f"target {IDLE_TARGET:.0f}% {verdict(idle < IDLE_TARGET)}"
    )


if __name__ == "__main__":
    main()
