"""Fair share between two projects, on a real trigger."""

import argparse
import signal
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from django.db import transaction

from bench.installation import DATABASES, installation
from tests.support.cluster import Cluster
from tests.support.waiting import wait_until

WEIGHTS = {"heavy": 3, "light": 1}
TARGET, TOLERANCE = WEIGHTS["heavy"] / WEIGHTS["light"], 0.10
# Slots, and the seconds that a run of each project sleeps.
CASES = [(16, 0.5, 0.5), (16, 1.0, 0.25), (4, 0.1, 0.5), (2, 0.3, 0.1), (1, 0.1, 0.2)]

Span = tuple[float, float]


def queue_up(project: str, group: str, command: str, count: int) -> None:
    from tests.support.domain import define
    from tickwork.core.db.clock import database_now
    from tickwork.core.submitting import requests

    task = define(group, project=project, group=group, command=command, concurrency=None)
    for done in range(0, count, requests.MAX_BATCH):
        batch = {"runs": [{"task": group, "priority": 9}] * min(requests.MAX_BATCH, count - done)}
        requests.submit_batch(task.project, batch, by="bench", now=database_now())


@contextmanager
def node(cluster: Cluster, name: str, slots: int) -> Iterator[None]:
    """A trigger in a group of that name. What it has not run by the end stays queued."""
    trigger = cluster.trigger(name, f"--group={name}", f"--slots={slots}")
    yield
    trigger.send(signal.SIGTERM)
    trigger.wait()


def starts_before_single_runs(cluster: Cluster, backlog: int, tries: int) -> list[int]:
    """For each single run, how many of the backlog's were claimed between its request and it."""
    from tests.support.domain import define, request_run
    from tickwork.core.models import Attempt, Node

    queue_up("heavy", "flood", "sleep 0.5", backlog)
    task = define("single", project="light", group="flood", priority=0)
    passed = []
    with node(cluster, "flood", 4):
        wait_until(lambda: Attempt.objects.count() > 8, "the backlog to move")
        for _ in range(tries):
            with transaction.atomic():
                list(Node.objects.select_for_update())  # So that no claim is under way.
                run, last = request_run(task), Attempt.objects.latest("pk").pk
            wait_until(lambda: not task.runs.unfinished().exists(), "the single run")
            passed.append(Attempt.objects.filter(pk__gt=last, pk__lt=run.attempts.get().pk).count())
            time.sleep(0.3)
    return passed


def in_slots(project: str, task: str) -> Iterator[Span]:
    from tickwork.core.models import Attempt

    for attempt in Attempt.objects.filter(run__project__name=project, run__task__name=task):
        assert attempt.finished_at
        yield attempt.started_at.timestamp(), attempt.finished_at.timestamp()


def stamped(file: Path) -> Iterator[Span]:
    """What the jobs themselves wrote, which leaves out the start and the exit of their shell."""
    for first, last in map(str.split, file.read_text().splitlines()):
        yield float(first), float(last)


def ratio(heavy: Iterable[Span], light: Iterable[Span], *, end: float) -> float:
    def seconds(spans: Iterable[Span]) -> float:
        return sum(max(0, min(last, end) - first) for first, last in spans)

    return seconds(heavy) / seconds(light)


def compete(cluster: Cluster, name: str, case: tuple[int, float, float], seconds: float) -> str:
    from tickwork.core.models import QueueEntry

    slots, *lengths = case
    stamps = [cluster.shared / f"{name}-{project}" for project in WEIGHTS]
    for project, length, file in zip(WEIGHTS, lengths, stamps, strict=True):
        job = f'began=$(date +%s.%N); sleep {length}; echo "$began $(date +%s.%N)" >> {file}'
        queue_up(project, name, job, round(slots * (seconds + 5) / length))
    with node(cluster, name, slots):
        time.sleep(seconds)
        end = time.time()
    if QueueEntry.objects.filter(target=f"group:{name}").values("project").distinct().count() < 2:
        sys.exit("A project ran out of work, so slots were not short.")
    found = ratio(*(in_slots(project, name) for project in WEIGHTS), end=end)
    own = ratio(*map(stamped, stamps), end=end)
    verdict = "met" if abs(found / TARGET - 1) <= TOLERANCE else "MISSED"
    return f"{found:.2f} to 1 ({own:.2f} by the jobs' own stamps); {verdict}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=DATABASES, default="mariadb")
    parser.add_argument("--backlog", type=int, default=50_000)
    parser.add_argument("--tries", type=int, default=10)
    parser.add_argument("--seconds", type=float, default=30, help="of each case")
    options = parser.parse_args()
    with installation(options.database) as cluster:
        from tickwork.core.models import Project

        for name, weight in WEIGHTS.items():
            Project.objects.create(name=name, weight=weight)
        passed = starts_before_single_runs(cluster, options.backlog, options.tries)
        verdict = "MISSED" if any(passed) else "met"
        print(f"Runs of {options.backlog:,} that went before a single one: {passed}; {verdict}")
        for number, case in enumerate(CASES):
            outcome = compete(cluster, f"case-{number}", case, options.seconds)
            print("Slots: {}; runs of {} s and {} s:".format(*case), outcome)


if __name__ == "__main__":
    main()
