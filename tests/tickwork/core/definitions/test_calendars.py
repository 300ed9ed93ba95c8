import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.domain import fresh
from tests.tickwork.core.support import (
    DAY,
    HOUR,
    START,
    at,
    define,
    history,
    plan,
    request_run,
    start,
)
from tickwork.core.definitions import calendars
from tickwork.core.models import Calendar, Project
from tickwork.core.planning import planning
from tickwork.schedules.blackouts import Recurring

pytestmark = pytest.mark.usefixtures("project")

CLOSED = ["closed"]


def close(*periods, now=START, **fields):
    windows = [{"start": at(first), "end": at(stop)} for first, stop in periods]
    data = {"name": "closed", "windows": windows, **fields}
    calendars.save(Project.named("default"), data, by="tester", now=now)


def test_a_holiday_is_skipped_with_its_name_and_the_calendars():
    close(holidays=[{"country": "DE"}])
    task = define(cron="0 9 * * *", calendars=CLOSED)
    plan(9 * HOUR, DAY + 9 * HOUR)
    assert history(task) == [(9 * HOUR, "skipped", 1), (DAY + 9 * HOUR, "queued", 1)]
    skipped = task.runs.get(cause="calendar")
    assert skipped.reason == "excluded by the calendar closed: New Year's Day"


@pytest.mark.parametrize(("zone", "state"), [(None, "skipped"), ("UTC", "queued")])
def test_a_calendar_is_read_in_its_own_zone_or_else_the_tasks(zone, state):
    close(dates=["2030-01-02"], timezone=zone)
    task = define(at=at(20 * HOUR), timezone="Asia/Tokyo", calendars=CLOSED)
    plan(20 * HOUR)
    assert history(task) == [(20 * HOUR, state, 1)]


def test_an_excluded_time_does_not_use_up_max_runs():
    close((10, 30))
    task = define(every=10, max_runs=1, calendars=CLOSED)
    plan(10, 20, 30, 40)
    assert history(task) == [(10, "skipped", 1), (20, "skipped", 1), (30, "queued", 1)]


def test_an_excluded_time_replaces_nothing(node):
    close((10, 11))
    task = define(every=10, overlap="replace", calendars=CLOSED)
    attempt = start(node, task)
    plan(10)
    assert fresh(attempt.run).wanted == "running"


def test_a_requested_run_ignores_calendars():
    close((0, 100))
    assert request_run(define(calendars=CLOSED)).state == "queued"


def test_after_an_outage_the_latest_allowed_time_runs():
    close((100, 200), (DAY, 8 * DAY))
    task = define(cron="* * * * * *", calendars=CLOSED)
    planning.plan_due(at(7 * DAY))
    assert history(task) == [
        (1, "missed", 99),
        (100, "skipped", 100),
        (200, "missed", DAY - 201),
        (DAY - 1, "queued", 1),
        (DAY, "skipped", 6 * DAY + 1),
    ]


@pytest.mark.parametrize("misfire", ["skip", "once", "all"])
def test_a_long_outage_across_many_windows_takes_bounded_work(monkeypatch, misfire):
    close(windows=[{"cron": "*/15 * * * *", "duration": "5m"}])
    task = define(every=1, calendars=CLOSED, misfire=misfire)
    lookups, first_in = [], Recurring.first_in
    monkeypatch.setattr(Recurring, "first_in", lambda *a: lookups.append(a) or first_in(*a))
    now = 365 * DAY + 200
    planning.plan_due(at(now))
    records = history(task)
    assert len(lookups) < 2000  # The year has 35,040 windows.
    assert len(records) < 400
    assert sum(count for _, _, count in records) == now
    assert ((365 * DAY - 1, "queued", 1) in records) == (misfire == "once")


def test_more_blackouts_than_one_pass_takes_are_left_to_the_next():
    close(windows=[{"cron": "*/15 * * * *", "duration": "5m"}])
    task = define(every="15m", calendars=CLOSED, misfire="all")
    plan(3 * DAY)
    assert history(task) == [(900, "skipped", 200), (201 * 900, "skipped", 88)]


def test_a_change_applies_from_then_on():
    close()
    task = define(every=10, overlap="queue", calendars=CLOSED)
    close((0, 100), now=at(15))
    close(now=at(25))
    plan(30)
    assert history(task) == [(10, "queued", 1), (20, "skipped", 1), (30, "queued", 1)]


def test_a_bad_calendar_stops_only_its_own_tasks_until_it_is_mended():
    close(holidays=[{"country": "DE"}])
    bad, good = define("bad", every=10, calendars=CLOSED), define("good", every=10)
    Calendar.objects.update(json=Calendar.objects.get().json.replace("DE", "XX"))
    plan(10)
    assert (history(bad), history(good)) == ([], [(10, "queued", 1)])
    assert "calendar closed cannot be read: No holidays are known" in fresh(bad).schedule_error
    close(now=at(25))
    plan(25)
    assert history(bad) == [(10, "queued", 1), (20, "queued", 1)]
    assert fresh(bad).schedule_error == ""


@pytest.mark.parametrize(("names", "expected"), [([], 0), (CLOSED, 1)])
def test_a_pass_reads_calendars_once_and_only_if_a_task_names_one(names, expected):
    close()
    for number in range(3):
        define(f"t{number}", every=10, calendars=names)
    with CaptureQueriesContext(connection) as queries:
        planning.plan_due(at(10))
    assert sum(Calendar._meta.db_table in query["sql"] for query in queries) == expected
    sources = [query["sql"].partition(" FROM ")[2].partition(" ")[0] for query in queries]
    assert sum(Project._meta.db_table in source for source in sources) == 1
