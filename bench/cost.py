"""What a run costs the database, from its request to its place in the statistics."""

import argparse
import time
from collections import Counter
from collections.abc import Callable

import psutil

from bench import sql
from bench.installation import installation

COUNTERS = ("Questions", "Com_commit", "Innodb_os_log_written", "Bytes_received", "Bytes_sent")
ROWS = {
    "Statements": "{Questions:.1f}",
    "Commits": "{Com_commit:.2f}",
    "Redo log, bytes": "{Innodb_os_log_written:,.0f}",
    "Network, bytes": "{network:,.0f}",
    "The server's CPU, ms": "{cpu:.2f}",
}
IDLE_SECONDS = 10
BATCH = 1000

Reading = dict[str, float]


def reading() -> Reading:
    status = sql.rows(f"SHOW GLOBAL STATUS WHERE variable_name IN {COUNTERS}")
    found = {name: float(value) for name, value in status}
    [server] = [p for p in psutil.Process().children() if p.name() in ("mariadbd", "mysqld")]
    found["network"] = found["Bytes_received"] + found["Bytes_sent"]
    return found | {"cpu": 1000 * sum(server.cpu_times()[:2]), "seconds": time.monotonic()}


def spent_on(work: Callable[[], object]) -> Reading:
    before = reading()
    work()
    return {name: value - before[name] for name, value in reading().items()}


def stored_bytes() -> int:
    tables = "tickwork_run, tickwork_attempt"
    sql.rows(f"ANALYZE TABLE {tables}")
    sizes = sql.rows(
        "SELECT table_name, data_length + index_length FROM information_schema.tables "
        f"WHERE table_schema = DATABASE() AND table_name IN {tuple(tables.split(', '))}"
    )
    return sum(int(size) for _, size in sizes)


def await_counting() -> None:
    from tickwork.core.models import Run

    while Run.objects.filter(counted=0).exists():
        time.sleep(0.5)


def in_batches(runs: int) -> None:
    from tests.support.domain import define
    from tickwork.core.db.clock import database_now
    from tickwork.core.submitting import requests

    task = define("batched", concurrency=None)
    for _ in range(runs // BATCH):
        batch = {"runs": [{"task": task.name}] * BATCH}
        requests.submit_batch(task.project, batch, by="bench", now=database_now())
    await_counting()


def one_by_one(runs: int) -> None:
    from tests.support.domain import define, request_run

    task = define("serial")
    for _ in range(runs):
        request_run(task)
        time.sleep(0.03)  # Long enough for each to be claimed and reported alone.
    await_counting()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=("mariadb", "mysql"), default="mariadb")
    parser.add_argument("--batches", type=int, default=20, help=f"of {BATCH:,} runs each")
    parser.add_argument("--single-runs", type=int, default=300)
    options = parser.parse_args()
    batched, single = options.batches * BATCH, options.single_runs
    with installation(options.database) as cluster:
        from tickwork.core.models import Run

        cluster.monitor()
        cluster.trigger("node-1", "--slots=16")
        idle = spent_on(lambda: time.sleep(IDLE_SECONDS))
        columns = []
        for runs, work in ((batched, in_batches), (single, one_by_one)):
            spent = spent_on(lambda: work(runs))  # noqa: B023
            share = spent["seconds"] / idle["seconds"]
            columns.append({name: (spent[name] - idle[name] * share) / runs for name in spent})
        states = Counter(Run.objects.values_list("state", flat=True))
        if states != {"succeeded": batched + single}:
            raise SystemExit(f"All runs should have succeeded: {dict(states)}")
        stored = stored_bytes() / states.total()
    print("| A run | In a burst | Alone, of a serial task |\n|---|---|---|")
    for title, cell in ROWS.items():
        print(f"| {title} | {' | '.join(cell.format(**column) for column in columns)} |")
    print(f"\nStored, with its attempt and their indexes: {stored:,.0f} bytes")
    print(f"Idle, left out above: {idle['Questions'] / idle['seconds']:.0f} statements a second")


if __name__ == "__main__":
    main()
