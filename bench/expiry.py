"""How fast a monitor expires runs, what an idle round costs, and whether SQLite levels off."""

import argparse
import secrets
import time
from datetime import timedelta
from typing import Any

from django.db import connection

from bench.installation import DATABASES, installation

TASKS = 200
CHUNKS_A_RUN = 2
ROUNDS = 5


def add_runs(tasks: list[Any], count: int) -> None:
    """As if they had ended an hour ago and been counted, each with an attempt and a short log."""
    from django.db import transaction

    from tickwork.core.db.clock import database_now
    from tickwork.core.db.database import batches
    from tickwork.core.models import Attempt, Counted, LogChunk, Run, RunState
    from tickwork.core.sql import bulk

    for batch in batches(range(count)):
        at = database_now() - timedelta(hours=1)
        ended: dict[str, Any] = {"started_at": at, "finished_at": at, "counted": Counted.YES}
        ended["state"] = RunState.SUCCEEDED
        with transaction.atomic():
            bulk.insert(runs := [Run.of(tasks[n % TASKS], due_at=at, **ended) for n in batch])
            attempts = [
                Attempt(
                    run=run, number=1, token=secrets.token_hex(16), log_chunks=CHUNKS_A_RUN, **ended
                )
                for run in runs
            ]
            bulk.insert(attempts)
            bulk.insert(
                [
                    LogChunk(attempt=attempt, seq=seq + 1, at=at, stream="stdout", text="x" * 200)
                    for attempt in attempts
                    for seq in range(CHUNKS_A_RUN)
                ]
            )


def file_size() -> str:
    if connection.vendor != "sqlite":
        return ""
    with connection.cursor() as cursor:
        cursor.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        return f", file {cursor.fetchone()[0] / 1e6:.1f} MB"


def measure(kept: int, added: int) -> None:
    from monitor import expiry
    from tests.support.domain import define
    from tickwork.core.maintenance import projects
    from tickwork.core.models import Run

    def sweep() -> float:
        began = time.monotonic()
        expiry.throttled(expiry.sweep())
        return time.monotonic() - began

    tasks = [define(f"task-{number}") for number in range(TASKS)]
    projects.save("default", {"retention": {"run_count": kept}})
    add_runs(tasks, kept)
    sweep()
    for _ in range(ROUNDS):
        add_runs(tasks, added)
        rate = added / sweep()
        print(f"{rate:,.0f} runs a second, {Run.objects.count():,} left{file_size()}", flush=True)
    print(f"A round with nothing to do: {sweep() * 1000:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=DATABASES, default="mariadb")
    parser.add_argument("--kept", type=int, default=50_000)
    parser.add_argument("--added", type=int, default=5000, help="runs added before each round")
    options = parser.parse_args()
    with installation(options.database):
        measure(options.kept, options.added)


if __name__ == "__main__":
    main()
