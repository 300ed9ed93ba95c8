import pytest

from tests.support.domain import fresh
from tests.tickwork.core.support import DAY, HOUR, START, at, define, history, plan, together
from tickwork.common.errors import Conflict, Invalid
from tickwork.core.definitions import calendars, tasks
from tickwork.core.models import Run
from tickwork.core.submitting import backfill
from tickwork.core.submitting.backfill import BackfillRequest, Range
from tickwork.schedules import Span

pytestmark = pytest.mark.usefixtures("project")


def fill(task, first, last, *, now=START, key=None, **fields):
    asked = BackfillRequest(start=at(first), end=at(last), **fields)
    return backfill.start(task.project, task.name, asked, by="tester", now=now, key=key)


def preview(task, start, end):
    return backfill.preview(task.project, task.name, Range(start=start, end=end), now=START)


def test_both_ends_are_included_and_a_period_reaches_back_before_the_task():
    task = define(every=7, paused=True, max_runs=1, max_queued=1, jitter=5)
    fill(task, -21, -7)
    assert history(task) == [(-21, "queued", 1), (-14, "queued", 1), (-7, "queued", 1)]
    assert not task.runs.exclude(not_before=None).exists()
    assert fresh(task).runs_left == 1


def test_the_tasks_own_window_holds():
    task = define(every=10, start_at=at(-35), end_at=at(-10))
    assert preview(task, at(-100), START).due == Span(3, at(-35), at(-15))


def test_a_time_without_an_offset_is_in_the_tasks_zone():
    task = define(cron="@hourly", timezone="Europe/Berlin")
    assert preview(task, "2029-10-28", "2029-10-28T23:59").due.count == 25


def test_runs_start_in_order_and_within_the_limit(node):
    fill(define(cron="@hourly", concurrency=2), -4 * HOUR, -HOUR)
    for hours in ([-4, -3], [-2, -1]):
        attempts = node.claim(now=START)
        assert [attempt.run.due_at for attempt in attempts] == [at(h * HOUR) for h in hours]
        for attempt in attempts:
            node.finish(attempt, now=START)


def test_excluded_times_are_counted_and_recorded_as_skipped(project):
    closed = {"name": "closed", "dates": ["2029-12-28", "2029-12-29"]}
    calendars.save(project, closed, by="tester", now=START)
    task = define(cron="@daily", calendars=["closed"])
    assert preview(task, at(-5 * DAY), at(-2 * DAY)).excluded == 2
    fill(task, -5 * DAY, -2 * DAY)
    expected = [(-5 * DAY, "queued", 1), (-4 * DAY, "skipped", 2), (-2 * DAY, "queued", 1)]
    assert history(task) == expected


def test_a_time_that_was_planned_runs_again_and_the_schedule_goes_on(node):
    task = define(every=10)
    plan(10)
    node.finish(*node.claim(now=at(10)), now=at(11))
    fill(task, 10, 10, now=at(12))
    plan(20)
    assert history(task) == [(10, "succeeded", 1), (10, "queued", 1), (20, "queued", 1)]


def test_a_workflows_steps_get_the_due_time(node):
    task = define(every=10, command=None, steps=[{"name": "a", "command": "true"}])
    fill(task, -20, -10)
    node.open_parents(now=START)
    assert [(a.run.step, a.run.due_at) for a in node.claim(now=START)] == [("a", at(-20))]


def test_a_key_gives_the_same_runs_even_once_the_task_is_gone(project):
    task = define(every=10)
    runs, _ = fill(task, -20, -10, key="k")
    with pytest.raises(Invalid, match="different request"):
        fill(task, -30, -10, key="k")
    tasks.delete(project, "job", by="tester", now=START)
    assert fill(task, -20, -10, key="k") == (runs, False)


@pytest.mark.mysql
def test_a_key_gives_the_same_runs_in_a_race():
    task = define(every=10)
    answers = together(*[lambda: fill(task, -30, -10, key="k")] * 3)
    assert sorted(is_new for _, is_new in answers) == [False, False, True]
    assert Run.objects.count() == 3


@pytest.mark.parametrize(
    ("first", "last", "fields", "message"),
    [
        (-5, -10, {}, "before the start"),
        (-5, 1, {}, "must be past"),
        (-1.7, -1.2, {}, "no due time"),
        (-10_000, 0, {}, "holds 10,001 due times"),
        (-1000 * DAY, -1, {}, "holds 86,400,000 due times"),
        (-5, 0, {"params": {"day": 1}}, "declares no parameter"),
    ],
)
def test_a_bad_request_creates_nothing(first, last, fields, message):
    with pytest.raises(Invalid, match=message):
        fill(define(cron="* * * * * *"), first, last, **fields)
    assert not Run.objects.exists()


def test_a_preview_counts_a_range_that_is_too_large_to_run():
    found = preview(define(every=1), at(-1000 * DAY), at(-1))
    assert (found.due.count, found.excluded) == (1000 * DAY, None)


def test_a_task_needs_a_schedule():
    with pytest.raises(Conflict, match="no schedule"):
        fill(define(), -10, 0)
