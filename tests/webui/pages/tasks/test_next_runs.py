"""Wherever a task's next run is shown, it is one that no calendar excludes."""

from datetime import UTC, datetime, timedelta

import pytest
from django.urls import reverse

from tests.support.domain import define
from tests.support.teams import api_as
from tests.webui.pages.support import count_queries, words
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import calendars
from tickwork.core.models import Calendar, Run, Task
from tickwork.core.planning import planning
from tickwork.core.reports import next_runs

HOUR = timedelta(hours=1)
WHY = "excluded by the calendar closed: <stocktaking>"


@pytest.fixture
def start(project):
    """Of a blackout of three hours, and of the schedules here."""
    start = (database_now() + HOUR).replace(microsecond=0)
    window = {"start": start, "end": start + 3 * HOUR, "note": "<stocktaking>"}
    calendars.save(project, {"name": "closed", "windows": [window]}, by="ada", now=database_now())
    return start


def hourly(start, name="job", **fields):
    return define(name, **{"every": "1h", "start_at": start, "calendars": ["closed"], **fields})


@pytest.mark.parametrize("path", ["/", "/tasks", "/tasks/job", "/forecast"])
def test_a_page_shows_the_next_real_run_and_what_is_skipped(console, start, path):
    hourly(start)

    page = console.get(path)

    assert f'datetime="{(start + 3 * HOUR).isoformat()}"' in page.text
    assert "Skips 3 due times" in words(page)
    assert WHY in words(page)
    assert "<stocktaking>" not in page.text


@pytest.mark.parametrize("path", ["/", "/tasks", "/tasks/job", "/forecast"])
def test_a_task_whose_only_due_time_is_excluded_has_no_run_in_sight(console, start, path):
    define(at=start, calendars=["closed"])

    assert "No run in sight" in words(console.get(path))
    assert WHY in words(console.get(path))


def test_the_planner_does_as_was_shown(start):
    task = hourly(start, misfire="all")
    shown = next_runs.of(task)

    planning.plan_due(shown.at)

    [skipped] = shown.skipped
    assert set(Run.objects.values_list("state", "due_at", "count")) == {
        ("skipped", skipped.first, skipped.count),
        ("queued", shown.at, 1),
    }


def test_the_api_and_why_say_the_same(project, start):
    hourly(start)
    api, path = api_as(project, "editor"), "/projects/default/tasks/job"
    task, why = api.get(path), api.get(f"{path}/why")

    assert datetime.fromisoformat(task["next_at"]) == start
    assert datetime.fromisoformat(task["next_run_at"]) == start + 3 * HOUR
    assert [(each["count"], each["reason"]) for each in task["skipped"]] == [(3, WHY)]
    assert (why["next_at"], why["skipped"]) == (task["next_run_at"], task["skipped"])
    assert "will be skipped, and 2 more up to" in why["outlook"]
    assert api.get("/projects/default/tasks")["items"] == [task] == [api.put(path, task)]


def test_tasks_are_in_the_order_of_their_runs(console, start):
    for number in range(3):
        hourly(start, f"held-{number}")
    hourly(start + HOUR, "free", calendars=[])

    soonest = next_runs.soonest(Task.objects.all(), 2)
    listed = words(console.get("/tasks?order=next"))

    assert [run.at for _, run in soonest] == [start + HOUR, start + 3 * HOUR, start + 3 * HOUR]
    assert listed.index("free") < listed.index("held-0")


def test_the_forecast_skips_nothing_after_a_tasks_last_run(console, start):
    hourly(start - HOUR / 2, max_runs=1)

    assert "Skips" not in words(console.get("/forecast"))


def test_the_preview_follows_the_calendars_as_they_are_typed(console, project):
    calendar = {"name": "off", "dates": ["2090-01-02"]}
    calendars.save(project, calendar, by="ada", now=datetime(2030, 1, 1, tzinfo=UTC))
    typed = {"schedule": "cron", "cron": "@daily", "start_at": "2090-01-01", "timezone": "UTC"}

    def preview(names):
        return words(console.get(reverse("schedule_preview"), typed | {"calendars": names}))

    assert "Skips Mon 2 Jan 2090, 00:00:00 UTC: excluded by the calendar off" in preview("off")
    assert "Fri 6 Jan 2090" in preview("off")
    assert "Fri 6 Jan 2090" not in preview("")
    assert "There is no calendar named of." in preview("of")


def test_a_calendar_that_cannot_be_read_is_not_taken_for_an_empty_one(console, start):
    hourly(start)
    Calendar.objects.update(json='{"name": "closed", "dates": ["never"]}')

    assert all("Bad schedule" in words(console.get(path)) for path in ("/", "/tasks", "/tasks/job"))


@pytest.mark.parametrize("path", ["/", "/tasks", "/forecast"])
def test_more_such_tasks_take_no_more_queries(console, start, path):
    hourly(start)
    few = count_queries(console, path)
    for number in range(4):
        hourly(start, f"job-{number}")

    assert count_queries(console, path) == few
