"""A fan-out beside a burst of as many runs, and its pages beside those of a small one."""

import argparse
import statistics
import sys
import time
from collections.abc import Iterator
from typing import Any

from bench.agents.web_node import WebNode
from bench.findings import Findings
from bench.installation import DATABASES, installation
from bench.peers.job import SLOTS, Job, new_job, wait_for

GROUP = "bench"  # Also the name of its one node.
SMALL = 3


def _start_fan_out(job: Job, count: int, group: str = GROUP) -> Any:
    from tests.support.domain import define, request_run

    listing = f"{{ echo 'items<<END'; seq -f 'customer-%g' {count}; echo END; }}"
    steps = [
        {"name": "list", "command": f'{listing} >> "$TICKWORK_OUTPUT"', "group": GROUP},
        {"name": "each", "after": ["list"], "for_each": "list.items", "command": job.command},
    ]
    return request_run(define(job.name, command=None, steps=steps, group=group))


def _rate(job: Job, count: int) -> float:
    """Runs a second, from the first start to the last."""
    from tickwork.core.models import Run

    job.await_runs(count)
    wait_for(lambda: not Run.objects.unfinished().exists(), "the last results")
    stamps = job.stamps(count)
    return (count - 1) * 1e9 / (stamps[-1] - stamps[0])


def _burst(count: int) -> float:
    from tests.support.domain import define
    from tickwork.core.db.clock import database_now
    from tickwork.core.db.database import batches
    from tickwork.core.gateway import nodes
    from tickwork.core.submitting import requests

    with new_job() as job:
        project = define(job.name, group=GROUP, command=job.command, concurrency=None).project
        nodes.set_drained(GROUP, True)
        for batch in batches([{"task": job.name}] * count, requests.MAX_BATCH):
            requests.submit_batch(project, {"runs": list(batch)}, by="bench", now=database_now())
        nodes.set_drained(GROUP, False)
        return _rate(job, count)


def _fan_out(count: int) -> tuple[float, Any]:
    with new_job() as job:
        run = _start_fan_out(job, count)
        return _rate(job, count), run


def _sign_in(web: WebNode) -> None:
    from django.contrib.auth import get_user_model
    from django.test import Client

    client = Client()
    client.force_login(get_user_model().objects.create_superuser("bench"))
    web.http.cookies.update({name: each.value for name, each in client.cookies.items()})


def _compare_pages(table: Findings, web: WebNode, state: str, small: Any, large: Any) -> None:
    """They take turns, so that both meet the same machine."""

    def milliseconds(run: Any) -> float:
        began = time.perf_counter()
        web.http.get(f"/runs/{run.pk}").raise_for_status()
        return (time.perf_counter() - began) * 1000

    fan_outs = [run.children.get(step="each") for run in (small, large)]
    for name, runs in (("workflow", [small, large]), ("fan-out", fan_outs)):
        times = [list(map(milliseconds, runs)) for _ in range(25)]
        few, many = map(statistics.median, zip(*times, strict=True))
        table.note(f"The page of a {name} that {state}, with {SMALL} items, median ms", few)
        table.judge("With all the items", many, target="at most twice", is_met=many <= 2 * few)


def _plain_runs() -> Iterator[float]:
    """For one after another, the milliseconds from its request to its end."""
    from tests.support.domain import define, fresh, request_run

    task = define("plain", group=GROUP)
    while True:
        began, run = time.perf_counter(), request_run(task)
        while not fresh(run).is_finished:
            time.sleep(0.005)
        yield (time.perf_counter() - began) * 1000


def _open_and_stop(table: Findings, web: WebNode, count: int) -> None:
    """No node takes these items, so only their opening can be in another run's way."""
    from tickwork.core.db.clock import database_now
    from tickwork.core.runs import control

    plain, runs = _plain_runs(), []
    for size in (SMALL, count):
        with new_job() as job:
            runs.append(run := _start_fan_out(job, size, group="nowhere"))
        times = [next(plain)]
        while not run.children.filter(step="each", state="running").exists():
            times.append(next(plain))
        table.note(f"The slowest plain run while {size:,} items are opened, ms", max(times))
    _compare_pages(table, web, "is running", *runs)
    began = time.perf_counter()
    control.stop(runs[1].pk, by="bench", now=database_now())
    table.note("Stopping them, ms", (time.perf_counter() - began) * 1000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--database", choices=DATABASES, default=DATABASES[0])
    options = parser.parse_args()
    table = Findings("Measure", "Figure")
    with installation(options.database) as cluster, WebNode(cluster) as web:
        cluster.trigger(GROUP, f"--group={GROUP}", f"--slots={SLOTS}")
        _sign_in(web)
        _, small = _fan_out(SMALL)
        rounds = [(_burst(options.items), *_fan_out(options.items)) for _ in range(options.rounds)]
        bursts, rates, runs = zip(*rounds, strict=True)
        burst, rate = statistics.median(bursts), statistics.median(rates)
        table.note(f"A burst of {options.items:,}, median runs a second", burst)
        table.judge("As the items of a fan-out", rate, target="80%", is_met=rate >= 0.8 * burst)
        _compare_pages(table, web, "has ended", small, runs[-1])
        _open_and_stop(table, web, options.items)
    print(table)
    sys.exit(not table.are_met)


if __name__ == "__main__":
    main()
