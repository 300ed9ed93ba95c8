"""No false crash: default timing, with every core busy, database stalls and trigger restarts.

One trigger has Redis and one has none. Each has a long run that the other could retry.
"""

import argparse
import itertools
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import psutil

from bench.findings import Findings
from bench.installation import installation
from tests.support.cluster import Cluster, Role
from tests.support.servers import DatabaseServer
from tests.support.waiting import wait_until

RESTART_SECONDS = 1  # `RestartSec` of the shipped unit.
SAMPLE_SECONDS = 5
MOST_IDLE = 2.0  # Per cent.
PATIENCE = 120


@contextmanager
def busy_loops(count: int) -> Iterator[None]:
    with ExitStack() as exits:
        for _ in range(count):
            # It also ends with this process, however that does.
            loop = subprocess.Popen(["sh", "-c", "while kill -0 $PPID; do :; done 2>/dev/null"])
            exits.enter_context(loop)
            exits.callback(loop.kill)
        yield


class Trial:
    def __init__(self, cluster: Cluster, server: DatabaseServer, stall: float) -> None:
        self.cluster = cluster
        self.inflicted: Counter[str] = Counter()
        self.restarts: list[float] = []
        self.idle: list[float] = []
        self.loads: list[float] = []
        self.longest_pause = 0.0
        self.long_runs = []
        self._server, self._stall = server, stall
        cluster.monitor()
        self.triggers = [self._busy_trigger("with-redis"), self._busy_trigger("without-redis", "")]

    def _busy_trigger(self, name: str, redis_url: str | None = None) -> Role:
        """Drained afterwards, so that the next trigger gets the next long run."""
        from tests.support.domain import define, request_run
        from tests.support.runs import await_output
        from tickwork.core.gateway import nodes

        url = os.environ["TICKWORK_REDIS_URL"] if redis_url is None else redis_url
        trigger = self.cluster.trigger(name, TICKWORK_REDIS_URL=url)
        end = self.cluster.shared / "end"
        command = f"n=0; until [ -e {end} ]; do echo $n; n=$((n + 1)); sleep 2; done"
        self.long_runs.append(request_run(define(name, command=command, retries=1, retry_delay=0)))
        await_output(self.long_runs[-1], "0")
        nodes.set_drained(name, True)
        return trigger

    def run(self, seconds: float, between_faults: float) -> None:
        from tests.support.domain import define, request_run
        from tickwork.core.gateway import nodes
        from tickwork.core.models import Node

        for name in Node.objects.values_list("name", flat=True):
            nodes.set_drained(name, False)
        short, faults = define("short", command="true"), itertools.cycle(self._faults())
        until, fault_at = time.monotonic() + seconds, time.monotonic()
        threading.Thread(target=self._time_pauses, daemon=True).start()
        psutil.cpu_times_percent()
        while time.monotonic() < until:
            request_run(short)
            if time.monotonic() >= fault_at:
                title, inflict = next(faults)
                print(f"{datetime.now(UTC):%H:%M:%S} {title}", file=sys.stderr)
                inflict()
                self.inflicted[title] += 1
                fault_at = time.monotonic() + between_faults
            time.sleep(SAMPLE_SECONDS * random.uniform(0.8, 1.2))  # At any phase of the heartbeat.
            times = psutil.cpu_times_percent()
            self.idle.append(times.idle + times.iowait)
            self.loads.append(os.getloadavg()[0])
        (self.cluster.shared / "end").touch()

    def _time_pauses(self) -> None:
        """This tells a busy machine from one that gave the cluster no CPU at all."""
        while True:
            began = time.monotonic()
            time.sleep(0.5)
            self.longest_pause = max(self.longest_pause, time.monotonic() - began - 0.5)

    def _faults(self) -> Iterator[tuple[str, Callable[[], None]]]:
        for trigger in self.triggers:
            yield "Triggers killed and restarted", partial(self._restart, trigger, signal.SIGKILL)
            yield f"Database stalls of {self._stall:g} s", self._stall_database
            yield "Triggers restarted by SIGUSR1", partial(self._restart, trigger, signal.SIGUSR1)

    def _stall_database(self) -> None:
        self._server.process.send_signal(signal.SIGSTOP)
        time.sleep(self._stall)
        self._server.process.send_signal(signal.SIGCONT)

    def _restart(self, trigger: Role, number: signal.Signals) -> None:
        joins, began = trigger.output.count("has joined"), time.monotonic()
        trigger.send(number)
        trigger.wait()
        time.sleep(RESTART_SECONDS)
        trigger.start()
        wait_until(lambda: trigger.output.count("has joined") > joins, "the restart", PATIENCE)
        self.restarts.append(time.monotonic() - began)


def runner_logs() -> Iterator[Path]:
    return Path(os.environ["TICKWORK_HOME"]).glob("nodes/*/runner.log")


def judge(trial: Trial) -> Findings:
    from tests.support.runs import whole_log
    from tickwork.core.models import Attempt, Node, Run

    wait_until(lambda: not Run.objects.unfinished().exists(), "every run to end", PATIENCE)
    logs = [whole_log(run).split() for run in trial.long_runs]
    found = Findings("What", "Seen")
    idle = statistics.mean(trial.idle)
    found.judge(
        "CPU idle, mean, %", idle, target=f"at most {MOST_IDLE:g}", is_met=idle <= MOST_IDLE
    )
    found.note("CPU idle, most in a sample, %", max(trial.idle))
    found.note(f"Load on {os.cpu_count()} cores, median", statistics.median(trial.loads))
    found.note("Longest wait for a CPU, s", trial.longest_pause)
    for title, count in trial.inflicted.items():
        found.note(title, count)
    found.note("Slowest restart, s", max(trial.restarts))
    found.note("Runs", Run.objects.count())
    found.note("Freezes", sum(log.read_text().count("Frozen, as") for log in runner_logs()))
    wrong = {
        "Crashes of nodes": sum(Node.objects.values_list("crashes", flat=True)),
        "Crashed attempts": Attempt.objects.filter(state="crashed").count(),
        "Runs that did not succeed": Run.objects.exclude(state="succeeded").count(),
        "Long logs with a gap": sum(log != list(map(str, range(len(log)))) for log in logs),
    }
    for title, count in wrong.items():
        found.judge(title, count, target="0", is_met=not count)
    return found


def print_logs(cluster: Cluster) -> None:
    for log in [*(role.log for role in cluster.roles), *runner_logs()]:
        lines = [line for line in log.read_text().splitlines() if "Attempt " not in line]
        print(f"--- {log}", *lines, sep="\n", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=("mariadb", "mysql"), default="mariadb")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument(
        "--busy",
        type=int,
        default=2 * (os.cpu_count() or 1),
        help="busy loops to start: by default two for each core, and 0 beside other heavy work",
    )
    parser.add_argument("--stall", type=float, default=8, help="seconds that the database stops")
    parser.add_argument("--every", type=float, default=30, help="seconds between two faults")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory(prefix="tickwork-bench-") as folder,
        DatabaseServer(options.database, Path(folder) / options.database) as server,
        installation(options.database, server) as cluster,
    ):
        trial = Trial(cluster, server, options.stall)
        with busy_loops(options.busy):
            trial.run(60 * options.minutes, options.every)
        found = judge(trial)
        print(f"{options.minutes:g} minutes on {options.database}\n\n{found}")
        if not found.are_met:
            print_logs(cluster)
    sys.exit(not found.are_met)


if __name__ == "__main__":
    main()
