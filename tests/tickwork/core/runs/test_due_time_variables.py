"""What a process is told of its due time."""

from datetime import UTC, datetime

import pytest

from tests.support.domain import define
from tests.tickwork.core.runs.workflows.support import Crew, step, workflow
from tickwork.core.db.clock import database_now
from tickwork.core.db.database import transactional
from tickwork.core.submitting import requests, submissions

DUE = datetime(2026, 1, 30, 15, 30, tzinfo=UTC)
IN_TOKYO = ("2026-01-31", "2026-01-31T00:30:00+09:00", "Asia/Tokyo")


@pytest.fixture
def crew(project):
    return Crew()


def start(crew, task, due=DUE):
    order = submissions.Submission(task.name, due_at=due, is_backfill=True)
    [run] = transactional(submissions.place)(task.project, [order], by="ada", now=database_now())
    crew.take()
    return run


def told(crew, name=""):
    variables = crew.variables(name)
    return tuple(variables[f"TICKWORK_{each}"] for each in ("DUE_DATE", "DUE_LOCAL", "TIMEZONE"))


def test_a_run_learns_its_due_time_in_its_tasks_zone(crew):
    start(crew, define(timezone="Asia/Tokyo"))

    assert told(crew) == IN_TOKYO
    assert crew.variables("")["TICKWORK_DUE_AT"] == "2026-01-30T15:30:00Z"


def test_the_offset_is_that_of_the_due_time(crew):
    start(crew, define(timezone="Europe/Berlin"), datetime(2025, 10, 26, 0, 30, tzinfo=UTC))

    assert told(crew) == ("2025-10-26", "2025-10-26T02:30:00+02:00", "Europe/Berlin")


def test_every_step_has_the_zone_of_the_outermost_workflow(crew):
    define("other", timezone="America/Lima")
    workflow([step("deep")], "inner", timezone="Europe/Berlin")
    steps = [
        step("plain"),
        step("called", task="other"),
        step("nested", task="inner"),
        step("everywhere", broadcast=True),
    ]
    start(crew, workflow(steps, timezone="Asia/Tokyo"))

    assert {told(crew, name) for name in ("plain", "called", "deep", "node-1")} == {IN_TOKYO}


def test_a_rerun_keeps_the_date_although_the_zone_has_changed(crew):
    run = start(crew, define(timezone="Asia/Tokyo"))
    crew.end("")
    define(timezone="America/Lima")

    requests.rerun(run.pk, by="ada", now=database_now())
    crew.take()

    assert told(crew) == IN_TOKYO


def test_a_one_off_run_is_in_utc_but_a_task_that_it_runs_in_its_own_zone(crew, project):
    define("other", timezone="Asia/Tokyo")
    work = {"steps": [step("plain"), step("called", task="other")]}
    requests.submit(project, work, by="ada", now=DUE)
    crew.take()

    assert told(crew, "plain") == ("2026-01-30", "2026-01-30T15:30:00+00:00", "UTC")
    assert told(crew, "called") == IN_TOKYO
