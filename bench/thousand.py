"""What each run costs a node that has a thousand at once, beside one that has a hundred."""

import argparse
import os
import resource
import statistics
import sys
import time
from collections.abc import Iterator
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
EXTRA_RUNS = 15
DEADLINE = 60

Figure = list[float]  # One number, or those of trigger, runner and spawner.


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
        self._fifo = cluster.shared / f"{name}.fifo"
        os.mkfifo(self._fifo, 0o644)
        stamp = f"date +%s%N >> {cluster.shared / name}"
        self._sleeper = define(
            f"sleeper-{runs}",
            command=f"exec < {self._fifo}; {stamp}; read -r _ || true",
            concurrency=None,
        )
        self._extra = define(f"extra-{runs}", command=stamp, concurrency=None)
        self._lateness_of_one_more()  # The first run has imports and look-ups to pay for.
        runner = next(p for p in cluster.runners(name) if p.ppid() == self._trigger.process.pid)
        self._processes = [psutil.Process(runner.ppid()), runner, *runner.children()]
        self.figures: dict[str, Figure] = {}

    def measure(self) -> None:
        empty = self._usage()
        self.idle_percent_when_empty = 100 * sum(self._idle_shares())
        with self._fifo.open("r+b", buffering=0) as fifo:
            self._queue_sleepers()
            with self._costs("Starting them"):
                self._release_sleepers()
            self._note_sizes(empty)
            self._note("Idle CPU, µs a second", [1e6 * share for share in self._idle_shares()])
            lateness = statistics.median(self._lateness_of_one_more() for _ in range(EXTRA_RUNS))
            self.figures["One more run starts after, ms"] = [1000 * lateness]
            with self._costs("Ending them"):
                fifo.close()
                self._await_all("succeeded")
        with self._fifo.open("r+b", buffering=0):
            self._queue_sleepers()
            self._release_sleepers()
            with self._costs("Stopping them"):
                self._stop_sleepers()
                self._await_all("stopped")
        if left := self._cluster.task_processes():
            sys.exit(f"{len(left)} processes have outlived their runs.")
        self._trigger.process.terminate()
        self._trigger.wait()

    def _usage(self) -> list[Usage]:
        return [usage(process) for process in self._processes]

    def _note(self, name: str, totals: Figure) -> None:
        self.figures[f"{name} for each run"] = [total / self._runs for total in totals]

    def _note_sizes(self, empty: list[Usage]) -> None:
        pairs = list(zip(empty, self._usage(), strict=True))
        self._note("Memory, KiB", [now.kibibytes - was.kibibytes for was, now in pairs])
        self._note("Descriptors", [now.descriptors - was.descriptors for was, now in pairs])

    def _cpu_since(self, before: list[Usage]) -> Figure:
        pairs = zip(before, self._usage(), strict=True)
        return [now.cpu_seconds - was.cpu_seconds for was, now in pairs]

    def _idle_shares(self) -> Figure:
        time.sleep(1)  # For the last reports.
        before = self._usage()
        time.sleep(self._idle_seconds)
        return [seconds / self._idle_seconds for seconds in self._cpu_since(before)]

    @contextmanager
    def _costs(self, name: str) -> Iterator[None]:
        before, began = self._usage(), time.monotonic()
        yield
        self._note(f"{name}, ms", [1000 * (time.monotonic() - began)])
        self._note(f"{name}, ms of CPU", [1000 * seconds for seconds in self._cpu_since(before)])

    def _queue_sleepers(self) -> None:
        from tests.support.domain import request_run
        from tickwork.core.planning import hold

        hold.hold(by="bench")
        for _ in range(self._runs):
            request_run(self._sleeper)

    def _release_sleepers(self) -> None:
        from tickwork.core.planning import hold

        stamps = len(self._stamps())
        hold.release(by="bench")
        self._await_stamps(stamps + self._runs)

    def _lateness_of_one_more(self) -> float:
        from tests.support.domain import request_run

        stamps, began = len(self._stamps()), time.time()
        request_run(self._extra)
        self._await_stamps(stamps + 1)
        wait_until(lambda: not self._extra.runs.unfinished().exists(), "the extra run to end")
        return int(self._stamps()[-1]) / 1e9 - began

    def _stamps(self) -> list[str]:
        return self._cluster.lines(self._name)

    def _await_stamps(self, count: int) -> None:
        wait_until(lambda: len(self._stamps()) == count, "the runs to start", DEADLINE)

    def _stop_sleepers(self) -> None:
        from django.db import transaction

        from tickwork.core.db.clock import database_now
        from tickwork.core.models import Cause
        from tickwork.core.runs import control

        runs = list(self._sleeper.runs.unfinished().values_list("pk", flat=True))
        with transaction.atomic():
            control.end(runs, Cause.REQUESTED, "stopped by bench", database_now())

    def _await_all(self, state: str) -> None:
        wait_until(lambda: not self._sleeper.runs.unfinished().exists(), "the end", DEADLINE)
        if (count := self._sleeper.runs.filter(state=state).count()) != self._runs:
            sys.exit(f"{self._runs} runs should have {state}, and {count} have.")


def cell(figure: Figure) -> str:
    return " + ".join(f"{number:.2f}" for number in figure)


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
        large = many.figures[name]
        is_flat = sum(large) <= FLAT * sum(small)
        print(f"| {name} | {cell(small)} | {cell(large)} | {verdict(is_flat)} |")
    print("\nThree numbers are those of trigger, runner and spawner, and their sum is judged.")
    idle = max(trial.idle_percent_when_empty for trial in trials)
    print(
        f"With no runs, the three processes use {idle:.2f}% of a core; "
        f"target {IDLE_TARGET:.0f}% {verdict(idle < IDLE_TARGET)}"
    )


if __name__ == "__main__":
    main()
