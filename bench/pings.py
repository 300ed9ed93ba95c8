"""Whether watched jobs that ping each minute delay other runs.

All are due in the same second. Their pings come evenly through the minute or, with --burst, as
fast as they are answered.
"""

import argparse
import asyncio
import statistics
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

from bench.findings import Findings, percentile
from bench.installation import DATABASES, installation
from tests.support import plain_http
from tests.support.servers import free_port
from tests.support.waiting import wait_until

SENDERS = 100
ALLOWED_MS = 50


async def _send(port: int, paths: list[str], start: float, spread: float) -> list[int]:
    """With a connection for each ping, as curl makes."""
    statuses, waiting = [], iter(enumerate(paths))

    async def sender() -> None:
        for number, path in waiting:
            await asyncio.sleep(start + spread * number / len(paths) - time.time())
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 5\r\n\r\n"
            writer.write(f"{head}done\n".encode())
            statuses.append(int((await reader.readline()).split()[1]))
            writer.close()

    await asyncio.gather(*(sender() for _ in range(SENDERS)))
    return statuses


def send(port: int, paths: list[str], starts: list[float], spread: float) -> Counter[int]:
    return Counter(code for at in starts for code in asyncio.run(_send(port, paths, at, spread)))


def define(names: list[str], **fields: Any) -> None:
    from django.db import transaction

    from tickwork.core.db.clock import database_now
    from tickwork.core.db.database import batches
    from tickwork.core.definitions.task_batches import Batch
    from tickwork.core.models import Project
    from tickwork.spec.task import read_task

    for some in batches(names):
        with transaction.atomic():
            batch = Batch(Project.named("default"), by="bench", now=database_now())
            for name in some:
                batch.save(*read_task({"name": name, **fields}))
            batch.flush()


def delays(since: float, until: float) -> list[float]:
    """Milliseconds from each due time of the plain task to its start."""
    from tickwork.core.models import Run

    runs = Run.objects.filter(task__name="plain").values_list("due_at", "started_at")
    return [
        (start - due).total_seconds() * 1000
        for due, start in runs
        if start and since <= due.timestamp() < until
    ]


def measure(port: int, options: argparse.Namespace) -> Findings:
    from tickwork.core.models import Run, Watch
    from tickwork.core.planning.watched_jobs import ping_keys

    period = options.period
    define(["plain"], command="true", every=1, concurrency=None)
    rested = time.time() + 2
    time.sleep(2 + period / 2)
    at_rest = delays(rested, time.time() - 1)
    first = (time.time() + 5 + options.jobs / 300) // 1  # Once all are saved.
    start_at = time.strftime("%FT%TZ", time.gmtime(first))
    names = [f"job-{number}" for number in range(options.jobs)]
    define(names, ping={"grace": 2 * period}, every=period, start_at=start_at)
    assert time.time() < first, "Saving the jobs took too long."
    paths = [f"/ping/default/{ping_keys.unseal(watch)}" for watch in Watch.objects.all()]
    if options.start:
        paths = [f"{path}/start" for path in paths] + paths
    starts = [first + number * period for number in range(options.rounds)]
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        spread = 0 if options.burst else 0.95 * period
        statuses = pool.submit(send, port, paths, starts, spread).result()
    loaded, sent = delays(first, time.time() - 1), options.jobs * options.rounds
    recorded = Run.objects.filter(task__name__startswith="job-", planned_at__isnull=False)
    succeeded = recorded.filter(state="succeeded").count()

    found = Findings("Figure", "At rest", f"With {options.jobs:,} watched jobs")
    before, after = statistics.median(at_rest), statistics.median(loaded)
    target = f"at most {ALLOWED_MS} ms more"
    found.judge(
        "Median delay (ms)", before, after, target=target, is_met=after <= before + ALLOWED_MS
    )
    found.note("Delay, 95th percentile (ms)", percentile(at_rest, 0.95), percentile(loaded, 0.95))
    found.note("Longest delay (ms)", max(at_rest), max(loaded))
    found.judge(
        "Pings answered OK", "", statuses[200], target="all", is_met=statuses.keys() == {200}
    )
    found.judge("Due times that succeeded", "", succeeded, target="all", is_met=succeeded == sent)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=DATABASES, default="mariadb")
    parser.add_argument("--jobs", type=int, default=10_000)
    parser.add_argument("--period", type=int, default=60, help="seconds between due times")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--burst", action="store_true", help="ping all at the due time")
    parser.add_argument("--start", action="store_true", help="all start, and then all end")
    options = parser.parse_args()
    with installation(options.database) as cluster:
        port = free_port()
        cluster.start("web", f"--bind=127.0.0.1:{port}")
        cluster.trigger()
        cluster.monitor()
        wait_until(lambda: plain_http.answers(f"http://127.0.0.1:{port}/healthz"), "the web node")
        found = measure(port, options)
    print(found)
    sys.exit(not found.are_met)


if __name__ == "__main__":
    main()
