"""Many triggers on one database, beside a tenth as many."""

import argparse
import os
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import psutil
from django.db import connection

from bench import footprint, sql
from bench.findings import Findings
from bench.installation import installation
from tests.support.cluster import Cluster, Role
from tests.support.waiting import wait_until

CONNECTIONS_A_TRIGGER = 5
STARTED_AT_ONCE = 4
WINDOW = 10  # Seconds, and a whole number of every period in which an idle role asks something.
REQUESTS = 50
SERIAL_TASKS = 50
TIMEOUT = 90


@dataclass
class Burst:
    rate: float
    lost: int
    doubled: int
    nodes: int


@dataclass
class Figures:
    triggers: int
    idle_queries: float
    queries_a_request: float
    queries_a_due_time: float
    milliseconds_to_start: float
    burst: Burst
    connections: dict[str, int]
    deadlocks: int
    lock_waits: int
    lock_wait_ms: int


def status(name: str, scope: str = "GLOBAL") -> int:
    return int(sql.value(f"SHOW {scope} STATUS LIKE '{name}'"))


def lock_counts() -> list[int]:
    metric = "SELECT count FROM information_schema.innodb_metrics WHERE name = 'lock_deadlocks'"
    return [int(sql.value(metric)), status("Innodb_row_lock_waits"), status("Innodb_row_lock_time")]


def queries_of_roles(act: Callable[[], object] = lambda: None, times: int = 1) -> int:
    """In one window, over which this process acts so many times. Its own queries are left out."""
    before, began = status("Questions") - status("Questions", "SESSION"), time.monotonic()
    for number in range(1, times + 1):
        act()
        time.sleep(max(0, began + WINDOW * number / times - time.monotonic()))
    return status("Questions") - status("Questions", "SESSION") - before


def stamping(path: Path) -> str:
    return f"echo $TICKWORK_RUN_ID $(date +%s%N) >> {path}"


def stamps_in(path: Path) -> list[tuple[int, float]]:
    lines = path.read_text().splitlines() if path.exists() else []
    return [(int(run), int(at) / 1e9) for run, at in map(str.split, lines)]


def await_the_end() -> None:
    from tickwork.core.models import Run

    deadline = time.monotonic() + TIMEOUT
    while Run.objects.unfinished().exists() and time.monotonic() < deadline:
        time.sleep(0.25)


def request_one_by_one(path: Path) -> tuple[int, float]:
    """The window's queries, and the median milliseconds from a request to its start."""
    from tests.support.domain import define, request_run

    task, asked_at = define(path.name, command=stamping(path), concurrency=None), {}

    def request() -> None:
        began = time.time()
        asked_at[request_run(task).pk] = began

    time.sleep(1)  # A new task makes every trigger look.
    queries = queries_of_roles(request, REQUESTS)
    await_the_end()
    return queries, 1000 * statistics.median(at - asked_at[run] for run, at in stamps_in(path))


def follow_a_schedule() -> int:
    from tests.support.domain import define

    define("every-second", every=1)
    time.sleep(1)
    queries = queries_of_roles()
    define("every-second")
    await_the_end()
    return queries


def burst(path: Path, runs: int) -> Burst:
    """A quarter of the runs are of serial tasks, whose limits the triggers contend for."""
    from tests.support.domain import define
    from tickwork.core.db.clock import database_now
    from tickwork.core.db.database import batches
    from tickwork.core.models import Attempt
    from tickwork.core.submitting import requests

    project = define("free", command=stamping(path), concurrency=None).project
    for number in range(SERIAL_TASKS):
        define(f"serial-{number}", command=stamping(path))
    names = ["free" if n % 4 else f"serial-{n // 4 % SERIAL_TASKS}" for n in range(runs)]
    ids = set()
    for batch in batches(names, requests.MAX_BATCH):
        body = {"runs": [{"task": name} for name in batch]}
        made, _ = requests.submit_batch(project, body, by="bench", now=database_now())
        ids |= {run.pk for run in made}
    await_the_end()
    stamps = stamps_in(path)
    executions, times = Counter(run for run, _ in stamps), [at for _, at in stamps]
    succeeded = dict(
        Attempt.objects.filter(run__gte=min(ids), state="succeeded").values_list("run", "node")
    )
    return Burst(
        rate=(len(times) - 1) / (max(times) - min(times)),
        lost=len(ids - (executions.keys() & succeeded.keys())),
        doubled=executions.total() - len(executions),
        nodes=len(set(succeeded.values())),
    )


def measure(cluster: Cluster, triggers: list[Role], runs: int) -> Figures:
    size = len(triggers)
    time.sleep(2)  # For the last to join.
    locks_before = lock_counts()
    idle = queries_of_roles()
    requested, milliseconds = request_one_by_one(cluster.shared / f"requests-{size}")
    scheduled = follow_a_schedule()
    monitor = cluster.monitor()  # Only now, as its queries would count as the triggers'.
    outcome = burst(cluster.shared / f"burst-{size}", runs)
    monitor.kill()
    held = [footprint.connections(psutil.Process(role.process.pid)) for role in triggers]
    return Figures(
        size,
        idle / WINDOW / size,
        (requested - idle) / REQUESTS,
        (scheduled - idle) / WINDOW,
        milliseconds,
        outcome,
        {store: max(each[store] for each in held) for store in footprint.STORES},
        *(after - before for before, after in zip(locks_before, lock_counts(), strict=True)),
    )


def grow(cluster: Cluster, triggers: list[Role], size: int, slots: int) -> None:
    def starting() -> int:
        return sum("has joined" not in role.output for role in triggers[-3 * STARTED_AT_ONCE :])

    while len(triggers) < size:
        wait_until(lambda: starting() < STARTED_AT_ONCE, "a trigger to join", timeout=TIMEOUT)
        triggers.append(cluster.trigger(f"node-{len(triggers)}", f"--slots={slots}", joined=False))
    wait_until(lambda: not starting(), "the last triggers to join", timeout=TIMEOUT)


def compare(few: Figures, many: Figures, runs: int) -> Findings:
    table = Findings("", f"{few.triggers} triggers", f"{many.triggers} triggers")

    def both(read: Callable[[Figures], float]) -> tuple[float, float]:
        return read(few), read(many)

    for name, (small, large) in {
        "Idle queries a second, each trigger": both(lambda f: f.idle_queries),
        "Queries for one requested run": both(lambda f: f.queries_a_request),
        "Queries for one due time and its run": both(lambda f: f.queries_a_due_time),
    }.items():
        table.judge(name, small, large, target="at most 1.5 times", is_met=large <= 1.5 * small)
    table.note("From a request to its start, median ms", *both(lambda f: f.milliseconds_to_start))
    small, large = both(lambda f: f.burst.rate)
    name = f"Burst of {runs:,}, runs a second"
    table.judge(name, small, large, target="at least 0.9", is_met=large >= 0.9 * small)
    table.note("Nodes that took part in it", *both(lambda f: f.burst.nodes))
    for name, counts, most in [
        ("Runs lost", both(lambda f: f.burst.lost), 0),
        ("Runs doubled", both(lambda f: f.burst.doubled), 0),
        ("Deadlocks", both(lambda f: f.deadlocks), runs // 1000),
        (
            "Most connections of a trigger to the database",
            both(lambda f: f.connections["database"]),
            CONNECTIONS_A_TRIGGER,
        ),
    ]:
        table.judge(name, *counts, target=f"at most {most}", is_met=max(counts) <= most)
    table.note("Most connections of a trigger to Redis", *both(lambda f: f.connections["Redis"]))
    table.note("Waits for a row lock", *both(lambda f: f.lock_waits))
    table.note("Their sum, ms", *both(lambda f: f.lock_wait_ms))
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=("mariadb", "mysql"), default="mariadb")
    parser.add_argument("--few", type=int, default=5)
    parser.add_argument("--many", type=int, default=50)
    parser.add_argument("--slots", type=int, default=4, help="of each trigger")
    parser.add_argument("--runs", type=int, default=2000, help="in the burst")
    options = parser.parse_args()
    with installation(options.database) as cluster:
        with connection.cursor() as cursor:
            most = CONNECTIONS_A_TRIGGER * options.many + 20
            cursor.execute(f"SET GLOBAL max_connections = {most}")
        triggers: list[Role] = []
        figures = []
        for size in (options.few, options.many):
            grow(cluster, triggers, size, options.slots)
            print(f"Measuring {size} triggers", file=sys.stderr)
            figures.append(measure(cluster, triggers, options.runs))
        print(table := compare(*figures, options.runs))
        used = status("Max_used_connections")
        print(f"{os.cpu_count()} cores. The database had at most {used} connections, of {most}.")
    sys.exit(not table.are_met)


if __name__ == "__main__":
    main()
