"""The figures of projects: what has ended, what executes and what waits.

Every series is there from a project's first day, as Prometheus cannot see a rise from nothing.
"""

import math
from collections.abc import Iterator, Mapping
from datetime import datetime

from django.db.models import Count, F
from prometheus_client.core import HistogramMetricFamily, Metric

from tickwork.core.models import Attempt, Stage, Total
from tickwork.core.monitoring.metrics import queue_census
from tickwork.core.monitoring.metrics.families import PREFIX, age, counter, gauge
from tickwork.core.reports.statistics.histogram import RATIO, bin_of
from tickwork.core.reports.statistics.tally import LATENESS, Tally

LATENESS_BOUNDS = (0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0, 900.0, 3600.0)

Names = Mapping[int, str]  # Of projects, by id.


def endings(projects: Names) -> Iterator[Metric]:
    stored = dict(Total.objects.filter(pk__in=projects).values_list("pk", "counts"))
    tallies = {name: Tally(stored.get(pk)) for pk, name in projects.items()}
    yield counter(
        "runs",
        "Runs that have ended, by outcome.",
        ["project", "state"],
        ((name, *each) for name, tally in tallies.items() for each in tally.runs.items()),
    )
    yield counter(
        "attempts",
        "Attempts that have ended on a node, by outcome.",
        ["project", "state"],
        ((name, *each) for name, tally in tallies.items() for each in tally.executions.items()),
    )
    yield _lateness(tallies)


def _lateness(tallies: Mapping[str, Tally]) -> Metric:
    family = HistogramMetricFamily(
        f"{PREFIX}run_lateness_seconds",
        "How long after their due times scheduled runs started.",
        labels=["project"],
    )
    last_bins = {str(bound): bin_of(round(bound * 1000)) for bound in LATENESS_BOUNDS}
    for name, tally in tallies.items():
        bins = {
            int(key.removeprefix(LATENESS)): count
            for key, count in tally.counts.items()
            if key.startswith(LATENESS)
        }
        buckets = [
            (bound, sum(count for number, count in bins.items() if number <= last))
            for bound, last in {**last_bins, "+Inf": math.inf}.items()
        ]
        # Each counts as the middle of its bin.
        total = math.fsum(n * RATIO ** (number - 1.5) for number, n in bins.items() if number)
        family.add_metric([name], buckets, round(total / 1000, 3))
    return family


def executing(projects: Names) -> Iterator[Metric]:
    # By the project's index, the database would go through all of its history.
    on_nodes = Attempt.objects.open().on_nodes().annotate(owner=F("run__project") + 0)
    counts = dict(on_nodes.values_list("owner").annotate(Count("pk")))
    yield gauge(
        "running_runs",
        "Runs that hold a slot on a node.",
        ["project"],
        ((name, counts.get(pk, 0)) for pk, name in projects.items()),
    )


def queue(projects: Names, now: datetime) -> Iterator[Metric]:
    census = queue_census.of(projects, now)
    depths, since, waiting = census.depths, census.startable_since, census.with_locks
    yield gauge(
        "queued_runs",
        "Queued runs: ready, parked behind their task's concurrency, or delayed until a time.",
        ["project", "stage"],
        (
            (name, stage, depths.get((pk, stage), 0))
            for pk, name in projects.items()
            for stage in Stage.values
        ),
    )
    yield gauge(
        "queue_age_seconds",
        "For how long the oldest run of this stage has been due.",
        ["project", "stage"],
        (
            (name, stage, age(since.get((pk, stage)), now))
            for pk, name in projects.items()
            for stage in (Stage.READY.value, Stage.PARKED.value)
        ),
    )
    yield gauge(
        "lock_waiting_runs",
        "Ready runs that need a named lock.",
        ["project"],
        ((name, waiting.get(pk, 0)) for pk, name in projects.items()),
    )
