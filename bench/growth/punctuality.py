"""Lateness and claim time on real triggers and a monitor, at one size and at ten times it."""

import signal
import sys
import time
from collections.abc import Callable
from datetime import timedelta
from statistics import median
from typing import Any

from django.conf import settings
from django.db import connection

from bench import footprint
from bench.findings import Findings, percentile
from bench.growth.work_ahead import BUSY_GROUP
from tests.support.cluster import Cluster, Role
from tests.support.domain import PaperNode, define
from tests.support.plans import rows_read
from tests.support.waiting import wait_until
from tickwork.core.claiming import claims
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import tasks
from tickwork.core.models import Node, Project, Run
from tickwork.core.runs import attempts
from tickwork.core.runs.outcomes import Result
from tickwork.core.submitting import requests

TOLERANCE = 1.5
PROBES, SLOTS, CLAIMS = 10, 16, 40
JUDGED = ("Lateness, median, ms", "Lateness, p90, ms", "A claim of 16, median, ms")

Figures = dict[str, float]


def compare(
    cluster: Cluster, add: Callable[[int], None], size: int, seconds: int, noun: str
) -> None:
    """`add` puts so many more into the installation."""
    measured = []
    for more in (size, 9 * size):
        began = time.monotonic()
        add(more)
        print(f"Added {more:,} {noun} in {time.monotonic() - began:.0f} s", file=sys.stderr)
        measured.append(_under_real_roles(cluster, seconds) | _claims())
    small, large = measured
    findings = Findings("", f"{size:,} {noun}", f"{10 * size:,} {noun}", "Ratio")
    for name in small:
        ratio = large[name] / small[name] if small[name] else float("nan")
        cells = name, small[name], large[name], f"{ratio:.2f}"
        if name in JUDGED:
            findings.judge(*cells, target=f"at most {TOLERANCE}", is_met=ratio <= TOLERANCE)
        else:
            findings.note(*cells)
    print(findings)
    sys.exit(not findings.are_met)


def _under_real_roles(cluster: Cluster, seconds: int) -> Figures:
    roles = {
        "monitor": cluster.monitor(),
        "trigger": cluster.trigger("probes", f"--slots={SLOTS}"),
        "other trigger": cluster.trigger("busy", f"--group={BUSY_GROUP}", f"--slots={SLOTS}"),
    }
    time.sleep(settings.TICKWORK_TIMING.lease)  # Only then does a monitor run its repairs.
    stamps = f"stamps-{time.time_ns()}"
    job = f"echo $TICKWORK_RUN_ID $(date +%s%N) >> {cluster.shared / stamps}"
    now = database_now()
    start = now + timedelta(seconds=1)
    names = [f"probe-{number}" for number in range(PROBES)]
    for number, name in enumerate(names):
        first = start + timedelta(seconds=number / PROBES)
        define(
            name,
            command=job,
            every=1,
            start_at=first.isoformat(),
            max_runs=seconds,
            concurrency=None,
            now=now,
        )
    cpu, rows = footprint.cpu_seconds(roles), _rows_read_by_all()
    time.sleep(seconds)
    cpu, rows = footprint.cpu_seconds(roles) - cpu, _rows_read_by_all() - rows
    # To leave out those that have not started yet would hide the latest.
    wait_until(lambda: len(cluster.lines(stamps)) == PROBES * seconds, "every run of the probes")
    lateness = _lateness(cluster.lines(stamps))
    for name in names:
        tasks.delete(Project.named("default"), name, by="bench", now=database_now())
    _stop(roles)
    return {
        JUDGED[0]: median(lateness),
        JUDGED[1]: percentile(lateness, 0.9),
        "Lateness, most, ms": max(lateness),
        "Rows read a second, by all roles": rows / seconds,
        **{f"CPU of {name}, % of a core": 100 * cpu[name] / seconds for name in _users(roles)},
    }


def _users(roles: dict[str, Role]) -> list[str]:
    server = "mariadbd" if connection.display_name == "MariaDB" else "mysqld"
    return [*roles, server]


def _lateness(lines: list[str]) -> list[float]:
    stamps = {int(run_id): int(stamp) / 1e9 for run_id, stamp in map(str.split, lines)}
    due_times = Run.objects.filter(pk__in=stamps).values_list("pk", "due_at")
    return [1000 * (stamps[pk] - due_at.timestamp()) for pk, due_at in due_times]


def _stop(roles: dict[str, Role]) -> None:
    for role in roles.values():
        role.send(signal.SIGTERM)
    for name, role in roles.items():
        role.wait()
        if troubles := [line for line in role.output.splitlines() if _is_trouble(line)]:
            sys.exit(f"The {name} was in trouble: {troubles[0]}")


def _is_trouble(line: str) -> bool:
    return " ERROR " in line or " must wait. " in line


def _claims() -> Figures:
    """Of new runs, by a node of the probes' group. They stand behind all of the backlog."""
    node = PaperNode("paper", slots=SLOTS)
    task = define("claimed", concurrency=None)
    seconds, rows = [], []
    for _ in range(CLAIMS):
        requests.submit_batch(
            task.project, {"runs": [{"task": task.name}] * SLOTS}, by="bench", now=database_now()
        )
        before, began = rows_read(), time.perf_counter()
        claimed = node.claim(SLOTS) if claims.has_work(node.for_runs) else []
        seconds.append(time.perf_counter() - began)
        rows.append(rows_read() - before)
        if len(claimed) != SLOTS:
            sys.exit(f"A claim took {len(claimed)} runs, and not {SLOTS}.")
        ending: Any = {"ending": "exited", "exit_code": 0, "cpu_seconds": 0.0, "log_chunks": 0}
        now = database_now()
        attempts.record_results(
            [Result(token=a.token, finished_at=now, **ending) for a in claimed], now
        )
    Node.objects.filter(name="paper").update(state="stopped")
    return {JUDGED[2]: 1000 * median(seconds), "Rows read by that claim": median(rows)}


def _rows_read_by_all() -> int:
    with connection.cursor() as cursor:
        cursor.execute("SHOW GLOBAL STATUS WHERE variable_name RLIKE '^Handler_(read|icp_att)'")
        return sum(int(count) for _, count in cursor.fetchall())
