import random
from datetime import timedelta
from itertools import product

import pytest

from tests.support.domain import PaperNode, define, request_run
from tests.support.reach import reach_only
from tests.support.teams import make_project
from tickwork.core.db import scanning
from tickwork.core.db.clock import database_now
from tickwork.core.db.indexes import newest_first
from tickwork.core.models import Attempt, LogChunk, Run
from tickwork.core.reports import log_search, run_search
from tickwork.core.reports.run_search import RunFilter
from tickwork.core.sql import bulk

pytestmark = pytest.mark.django_db


def add_runs(tasks, days_ago, state=lambda: "failed"):
    now = database_now()
    runs = [
        Run.of(task, state=state(), due_at=now - timedelta(days=days), finished_at=now)
        for task, days in zip(tasks, days_ago, strict=True)
    ]
    bulk.insert(runs)
    return runs


def pages(scan, limit):
    found = [scan.page(before=None, limit=limit)]
    while found[-1].next:
        found.append(scan.page(before=found[-1].next, limit=limit))
    return [[run.pk for run in page.items] for page in found]


@pytest.mark.parametrize(("surveyed", "span"), [(3, 100), (12, 100), (12, 3)])
def test_following_the_cursor_gives_each_match_once(monkeypatch, surveyed, span):
    reach_only(monkeypatch, 4)
    monkeypatch.setattr(scanning, "SURVEYED", surveyed)
    monkeypatch.setattr(scanning, "SPAN", span)
    chance, now = random.Random(1), database_now()
    tasks = [define("a"), define("b"), define("a", project=make_project("other").name)]
    runs = add_runs(
        chance.choices(tasks, k=30),
        chance.sample(range(30), 30),
        lambda: chance.choice(["failed", "succeeded"]),
    )

    for task, state, days in product((None, "a"), (None, "failed"), (0.5, 2.5, 9.5, 20.5)):
        since = now - timedelta(days=days)
        scan = run_search.scan(tasks[0].project, RunFilter(task=task, state=state, since=since))
        assert [pk for page in pages(scan, 2) for pk in page] == [
            run.pk
            for run in reversed(runs)
            if run.task in tasks[: 1 if task else 2]
            and state in (None, run.state)
            and run.due_at >= since
        ]


def test_an_old_period_too_long_for_one_page_starts_on_the_first(monkeypatch):
    reach_only(monkeypatch, 4)
    monkeypatch.setattr(scanning, "SURVEYED", 8)
    task = define()
    old = add_runs([task] * 30, [9] * 8 + [0] * 22)[:8]

    scan = run_search.scan(task.project, RunFilter(until=database_now() - timedelta(days=1)))

    assert pages(scan, 3)[0] == [run.pk for run in old[:-4:-1]]


def test_a_search_of_logs_meets_the_late_retry_of_an_old_run_once(monkeypatch):
    reach_only(monkeypatch, 2)
    task, node_id, now = define(), PaperNode().session_id.node_id, database_now()
    runs = add_runs([task] * 5, [0] * 5)
    tries = [(run, 1) for run in runs] + [(runs[0], 2), (runs[3], 2)]
    attempts = [
        Attempt(run=run, number=number, token=f"{run.pk}-{number}", node_id=node_id, started_at=now)
        for run, number in tries
    ]
    bulk.insert(attempts)
    bulk.insert([LogChunk(attempt=each, seq=1, at=now, text="x\n") for each in attempts])

    met, cursor, by = [], "", log_search.LogFilter(text="x")
    while cursor is not None:
        found = log_search.search(task.project, by, cursor=cursor, limit=1)
        met += [hit.attempt.pk for hit in found.hits]
        cursor = found.next and str(found.next)

    assert sorted(met) == [attempt.pk for attempt in attempts]


@pytest.mark.parametrize("count", [2, 3, 4, 8])
def test_the_newest_comes_first_whichever_plan_the_database_takes(project, count):
    task, now = define(), database_now()
    states = [*["succeeded"] * count, "failed"]
    bulk.insert(runs := [Run.of(task, state=each, due_at=now, finished_at=now) for each in states])
    request_run(define("other"))

    found = newest_first(Run.objects.all(), task=task.pk, state="succeeded")

    assert (found.first(), list(found)) == (runs[-2], runs[-2::-1])
