"""Failures that a later run of something else must not hide."""

from datetime import timedelta

import pytest

from tests.support.domain import define, request_run
from tests.support.teams import console_as, make_project
from tests.tickwork.core.runs.workflows.support import Crew, child, step, workflow
from tests.webui.pages.support import words, write_log
from tickwork.core.alerts.endings import TEST_RUN
from tickwork.core.cluster import services
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import tasks
from tickwork.core.maintenance.retention import sweeping
from tickwork.core.models import Alert, AuditEntry, OpenFailure, Role
from tickwork.core.reports import change_token, failures, task_search
from tickwork.core.reports.statistics import rolling
from tickwork.core.runs.workflows import family
from tickwork.core.submitting import backfill, requests

ALL_WELL = "Nothing needs attention"


@pytest.fixture
def crew(project):
    later = database_now() + timedelta(hours=1)
    services.beat(Role.MONITOR, "watcher", later)
    return Crew(now=later)


@pytest.fixture
def job(project):
    return define(cron="@daily", params={"region": {"default": "eu"}})


def overview(console):
    return words(console.get("/"))


def fill(task, first, last, **params):
    asked = {"start": f"2020-01-{first:02}T00:00", "end": f"2020-01-{last:02}T00:00"}
    request = backfill.BackfillRequest(**asked, params=params)
    return backfill.start(task.project, task.name, request, by="ada", now=database_now())[0]


def end(crew, *exit_codes):
    for code in exit_codes:
        crew.finish(crew.claim(1)[0], exit_code=code)


def rerun(run):
    return requests.rerun(run.pk, by="ada", now=database_now())[0]


def one_off(project, command="./mend", by="ada"):
    return requests.submit(project, {"command": command}, by=by, now=database_now())[0]


@pytest.mark.parametrize("few_tasks", [100, 0])
def test_a_failed_day_of_a_backfill_stays_until_that_day_succeeds(
    console, crew, job, monkeypatch, few_tasks
):
    monkeypatch.setattr(failures, "FEW_TASKS", few_tasks)
    third = fill(job, 1, 5)[2]
    end(crew, 0, 0, 1, 0, 0)
    request_run(job)
    end(crew, 0)
    rolling.roll_up(database_now())

    assert "1 thing needs attention" in overview(console)
    assert "in a backfill of 3 Jan 2020" in overview(console)
    assert list(task_search.find(job.project, task_search.Search(state="failing"))) == [job]

    again = rerun(third)
    assert f"#{again.pk} is queued" in overview(console)
    end(crew, 1)
    assert f"Run #{again.pk} · 1 failed backfill run" in overview(console)

    rerun(third)
    end(crew, 0)
    assert ALL_WELL in overview(console)


def test_another_backfill_makes_up_for_it_only_with_the_same_parameters(console, crew, job):
    fill(job, 3, 3)
    end(crew, 1)

    fill(job, 3, 3, region="us")
    end(crew, 0)
    assert "1 failed backfill run" in overview(console)

    fill(job, 3, 3, region="eu")
    end(crew, 0)
    assert ALL_WELL in overview(console)


def test_successes_for_earlier_due_times_do_not_hide_todays_failure(console, crew, job):
    old = fill(job, 1, 1)[0]
    end(crew, 0)
    today = request_run(job)
    end(crew, 1)

    fill(job, 2, 4), rerun(old)
    assert "is queued" not in overview(console)
    end(crew, 0, 0, 0, 0)
    assert f"Run #{today.pk}" in overview(console)

    rerun(today)
    end(crew, 0)
    assert ALL_WELL in overview(console)


def test_the_days_after_a_failed_one_are_no_recovery(crew, job):
    failed = fill(job, 1, 2)[0]
    end(crew, 1, 0)
    assert Alert.objects.get(event="failed").closed_at is None

    rerun(failed)
    end(crew, 0)
    assert Alert.objects.get(event="failed").closed_at


def test_a_failed_one_off_run_stays_until_a_rerun_succeeds(console, crew, project):
    run = one_off(project)
    one_off(project, "./other"), one_off(project, "./tried", by=f"ada{TEST_RUN}")
    end(crew, 1, 0, 1)

    assert "1 thing needs attention" in overview(console)
    assert f"One-off run #{run.pk} failed" in overview(console)

    console.post(f"/overview/rerun/{run.pk}")
    end(crew, 0)
    assert not OpenFailure.objects.exists()


def test_dismissing_takes_what_was_shown_and_no_more(console, crew, project, job):
    first, second, third = (one_off(project, f"./{n}") for n in "abc")
    end(crew, 1, 1, 1)
    days = fill(job, 1, 2)
    end(crew, 1, 1)
    unseen = one_off(project)
    end(crew, 1)
    before = change_token.take(project)

    def dismiss(**button):
        console.post("/", button)
        return set(OpenFailure.objects.values_list("run", flat=True))

    assert dismiss(one=second.pk) == {run.pk for run in (first, third, *days, unseen)}
    assert change_token.take(project) != before
    assert dismiss(all=third.pk) == {run.pk for run in (*days, unseen)}
    assert dismiss(all=days[1].pk) == dismiss(all=days[1].pk) == dismiss(one="x") == {unseen.pk}
    entries = AuditEntry.objects.filter(action="run.dismiss").order_by("pk")
    assert [entry.after["runs"] for entry in entries] == [1, 2, 2]


def test_only_an_operator_of_its_project_may_dismiss_it(crew, project):
    run = one_off(project)
    end(crew, 1)
    viewer, stranger = console_as(project, "viewer"), console_as(make_project("shop"), "admin")

    assert "Dismiss" not in overview(viewer)
    assert viewer.post("/", {"one": run.pk}).status_code == 403
    stranger.post("/projects/shop/", {"one": run.pk})
    assert OpenFailure.objects.exists()


def test_it_goes_with_its_task_or_when_its_run_expires(console, crew, project, job):
    fill(job, 1, 1)
    end(crew, 1)
    one_off(project), one_off(project, "./newest")
    end(crew, 1, 0)

    tasks.delete(project, "job", by="ada", now=database_now())
    assert "1 thing needs attention" in overview(console)

    rolling.roll_up(database_now())
    while sweeping.step(project.pk, database_now() + timedelta(days=100)):
        pass
    assert not OpenFailure.objects.exists()


def test_a_retried_workflow_is_explained_by_the_first_failure_of_its_last_attempt(console, crew):
    steps = [step("fetch"), step("load", "fetch"), step("tidy", "load", when="always")]
    run = crew.start(workflow(steps, retries=1, retry_delay=0))
    write_log(crew.executing["fetch"], "no network\n")
    crew.end("fetch", exit_code=1, log_chunks=1)
    crew.end("tidy", "fetch")
    write_log(crew.executing["load"], "no such table\n")
    crew.end("load", exit_code=1, log_chunks=1)
    crew.end("tidy", exit_code=1)

    assert "no such table" in overview(console)
    assert "no network" not in overview(console)
    assert console.get(f"/runs/{run.pk}").context["family"]["chosen"] == child(run, "load")


def test_the_culprit_is_found_within_a_workflow_of_a_workflow(crew):
    workflow([step("inner")], "part")
    run = crew.start(workflow([step("outer", task="part")]))
    crew.end("inner", exit_code=1)

    assert family.culprits([run.pk]) == {run.pk: child(child(run, "outer"), "inner").pk}
