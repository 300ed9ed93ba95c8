from datetime import UTC, datetime, timedelta

import pytest

from tests.support.domain import PaperNode, define, fresh, request_run
from tickwork.core.definitions import calendars, tasks
from tickwork.core.models import Project
from tickwork.core.planning import hold, planning
from tickwork.core.projects import locks
from tickwork.core.reports.diagnosis import MOST_RUNS, diagnose

pytestmark = pytest.mark.usefixtures("project")

NOW = datetime(2030, 1, 1, tzinfo=UTC)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
DAILY = {"cron": "0 2 * * *", "now": NOW}


def test_a_healthy_task_is_only_not_due_yet():
    PaperNode(now=NOW)

    found = diagnose(define(**DAILY), NOW)

    assert found.summary == "job is not running: it is not due yet."
    assert found.outlook == "Its next due time is 2030-01-01 02:00:00 UTC, in 2h."
    assert (found.next_at, found.obstacles, found.last_run) == (NOW + 2 * HOUR, [], None)


@pytest.mark.parametrize(
    ("fields", "outlook"),
    [
        ({}, "tickwork run job"),
        ({"cron": "@daily", "paused": True}, "tickwork tasks resume job"),
        ({"cron": "@daily", "max_runs": 1}, "used up its max_runs of 1"),
        ({"at": NOW + HOUR}, "one due time, 2030-01-01 01:00:00 UTC, has passed"),
        ({"every": "1h", "end_at": NOW + HOUR}, "end_at"),
    ],
)
def test_a_task_that_will_not_run_again_says_why(fields, outlook):
    task = define(now=NOW, **fields)
    planning.plan_due(NOW + DAY)

    found = diagnose(fresh(task), NOW + DAY)

    assert outlook in found.outlook
    assert found.next_at is None


def test_a_pause_with_an_end_gives_the_first_due_time_after_it():
    terms = tasks.Pause(reason="audit", until=NOW + DAY)
    task = tasks.set_paused(define(**DAILY).project, "job", True, terms, by="ana", now=NOW)

    found = diagnose(task, NOW)

    assert "paused by ana at 2030-01-01 00:00:00 UTC (audit)" in found.summary
    assert found.next_at == NOW + DAY + 2 * HOUR


def test_due_times_that_a_calendar_excludes_are_passed_over():
    closed = {"name": "closed", "windows": [{"start": NOW, "end": NOW + 2 * DAY}]}
    calendars.save(Project.named("default"), closed, by="tester", now=NOW)

    found = diagnose(define(**DAILY, calendars=["closed"]), NOW)

    assert found.next_at == NOW + 2 * DAY + 2 * HOUR
    assert "2030-01-01 02:00:00 UTC will be skipped" in found.outlook
    assert "closed" in found.outlook


def test_the_running_run_comes_first_and_a_long_queue_is_counted():
    task = define(**DAILY)
    runs = [request_run(task, now=NOW) for _ in range(MOST_RUNS + 2)]
    PaperNode(now=NOW).claim(now=NOW)

    found = diagnose(task, NOW)

    assert found.summary == f"job is running, as run {runs[0].pk}."
    assert (found.runs, found.unfinished) == (runs[:MOST_RUNS], len(runs))
    assert "overlap: skip" in found.obstacles[0]


def test_every_obstacle_is_named_before_a_run_meets_it():
    task = define(**DAILY, group="gpu")
    hold.hold(by="ana", reason="upgrade")

    held, lack, overdue = diagnose(task, NOW + 3 * HOUR).obstacles

    assert "ana has put every node on hold (upgrade)" in held
    assert lack == "no live node in group gpu"
    assert "no trigger has planned it for 1h" in overdue


def test_a_workflow_lacks_what_its_steps_lack():
    PaperNode(now=NOW)
    task = define(now=NOW, command=None, steps=[{"name": "a", "command": "true", "user": "dba"}])

    (lack,) = diagnose(task, NOW).obstacles

    assert "allows the user dba" in lack


@pytest.mark.parametrize(
    ("fields", "terms", "obstacle"),
    [
        ({"cpus": 9}, {}, "no live node in group default offers 9 CPUs"),
        ({"memory": "9GiB", "broadcast": True}, {}, "offers 9GiB of memory"),
        ({"cpus": 2}, {"max_cpus": 1}, "more than the project's whole quota"),
        ({}, {"max_running": 1}, "would be waiting for the project's quota of 1 running run"),
        ({"locks": ["db"]}, {}, "would be waiting for the lock db: held by 1 run"),
        ({"command": None, "steps": [{"name": "a", "command": "x", "locks": ["db"]}]}, {}, "db"),
        ({}, {"groups": []}, "is not granted the group default"),
    ],
)
def test_resources_locks_and_quotas_are_named_before_a_run_meets_them(fields, terms, obstacle):
    request_run(define("other", now=NOW, locks=["db"]), now=NOW)
    PaperNode(now=NOW).claim(now=NOW)
    task = define(**DAILY, **fields)
    Project.objects.update(**terms)

    (found,) = diagnose(fresh(task), NOW).obstacles

    assert obstacle in found


def test_a_queued_run_s_lock_is_named_once(project):
    PaperNode(now=NOW)
    locks.save(project, "db", {"capacity": 0})
    task = define(now=NOW, locks=["db"])
    request_run(task, now=NOW)

    found = diagnose(task, NOW)

    assert found.summary.endswith("waiting for the lock db: its capacity is 0.")
    assert found.obstacles == []
