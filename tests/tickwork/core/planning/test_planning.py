from datetime import UTC, datetime

import pytest
from django.db import IntegrityError

from tests.support.domain import fresh
from tests.tickwork.core.support import (
    DAY,
    HOUR,
    START,
    at,
    claimed,
    define,
    history,
    outcome,
    plan,
    reason,
    request_run,
    second_of,
    start,
)
from tickwork.common.errors import Conflict
from tickwork.core import queue
from tickwork.core.definitions import tasks
from tickwork.core.models import Definition, Event, Run, Task
from tickwork.core.planning import planning

pytestmark = pytest.mark.usefixtures("node")


def test_a_due_time_is_planned_when_it_comes_and_only_once():
    task = define(every=10)
    plan(9.999)
    assert history(task) == []
    plan(10, 10, 11)
    assert history(task) == [(10, "queued", 1)]


def test_a_late_planner_drops_nothing_and_does_not_drift():
    task = define(every=1)
    plan(3.2)
    assert history(task) == [(1, "queued", 1), (2, "queued", 1), (3, "queued", 1)]
    assert fresh(task).next_at == at(4)


def test_no_grace_at_all_still_runs_a_time_found_promptly():
    task = define(every=10, misfire="skip", misfire_grace=0)
    plan(10.5, 22)
    assert history(task) == [(10, "queued", 1), (20, "missed", 1)]


@pytest.mark.parametrize(
    ("misfire", "records"),
    [
        ("skip", [(1, "missed", 3)]),
        ("once", [(1, "missed", 2), (3, "queued", 1)]),
        ("all", [(1, "queued", 1), (2, "queued", 1), (3, "queued", 1)]),
    ],
)
def test_times_found_after_the_grace_follow_misfire(misfire, records):
    task = define(every=HOUR, misfire=misfire)
    plan(3.5 * HOUR)
    assert [(due / HOUR, state, count) for due, state, count in history(task)] == records
    assert fresh(task).next_at == at(4 * HOUR)


@pytest.mark.parametrize("schedule", [{"every": 1}, {"cron": "* * * * * *"}])
def test_a_days_outage_of_a_per_second_task_ends_in_no_storm(schedule):
    task = define(**schedule)
    plan(DAY)
    assert history(task) == [
        (1, "missed", DAY - 61),
        (DAY - 60, "queued", 1),
        (DAY - 59, "skipped", 60),
    ]
    missed = task.runs.get(state="missed")
    assert missed.cause == "misfire"
    assert missed.reason == (
        "found more than 1m late (86,339 due times, the last at 2030-01-01 23:58:59 UTC)"
    )


def test_catching_up_on_all_stops_at_max_queued():
    task = define(every=1, misfire="all", max_queued=2)
    plan(DAY)
    assert history(task) == [(1, "queued", 1), (2, "queued", 1), (3, "skipped", DAY - 2)]


@pytest.mark.parametrize(("overlap", "queued"), [("queue", 1005), ("skip", 1000)])
def test_a_long_catch_up_takes_several_passes_and_loses_nothing(overlap, queued):
    task = define(every=1, misfire="all", max_queued=2000, overlap=overlap)
    plan(1005)
    assert task.runs.filter(state="queued").count() == queued
    assert sum(count for _, _, count in history(task)) == 1005


@pytest.mark.parametrize("is_running", [False, True])
def test_skip_counts_a_run_that_executes_or_could_start(node, is_running):
    task = define(every=10)
    request_run(task)
    if is_running:
        node.claim(now=START)
    plan(10)
    skipped = task.runs.get(due_at=at(10))
    assert outcome(skipped) == ("skipped", "overlap")
    assert skipped.reason == "1 earlier run had not finished"


@pytest.mark.parametrize(("concurrency", "queued"), [(1, 1), (2, 2), (None, 3)])
def test_skip_begins_at_the_concurrency(concurrency, queued):
    task = define(every=10, concurrency=concurrency)
    plan(10, 20, 30)
    assert [state for _, state, _ in history(task)] == (["queued"] * queued + ["skipped"] * 2)[:3]


def test_the_queue_of_a_group_without_nodes_stays_bounded():
    task = define(every=HOUR, overlap="queue", max_queued=3, group="empty", misfire="all")
    plan(*range(HOUR, DAY + 1, HOUR))
    assert task.runs.filter(state="queued").count() == 3
    assert task.runs.filter(state="skipped", cause="max_queued").count() == 21


def test_replace_starts_the_new_run_once_the_old_one_has_ended(node):
    task = define(every=10, overlap="replace", retries=5)
    old = start(node, task)
    plan(10)
    assert fresh(old.run).wanted == "stopped"
    assert claimed(node) == []
    node.finish(old, ending="stopped", now=at(11))
    assert outcome(old.run) == ("stopped", "overlap")
    assert reason(old.run) == "replaced by a later due time"
    assert [run.due_at for run in claimed(node)] == [at(10)]


def test_replace_ends_only_the_oldest_runs(node):
    task = define(every=10, overlap="replace", concurrency=2)
    for second in (10, 20, 30):
        plan(second)
        node.claim(now=at(second))
    wanted = task.runs.order_by("due_at").values_list("wanted", flat=True)
    assert list(wanted) == ["stopped", "running", "running"]


def test_a_run_replaced_before_it_started_does_not_count_toward_max_runs():
    task = define(every=10, overlap="replace", max_runs=2)
    plan(10, 20, 30)
    assert history(task) == [(10, "skipped", 1), (20, "skipped", 1), (30, "queued", 1)]
    assert fresh(task).runs_left == 1


def test_skipped_and_missed_times_do_not_count_toward_max_runs():
    task = define(every=100, max_runs=2, misfire="skip")
    plan(170, 200, 300)
    assert history(task) == [(100, "missed", 1), (200, "queued", 1), (300, "skipped", 1)]
    assert fresh(task).runs_left == 1


def test_a_window_includes_both_its_ends():
    task = define(cron="* * * * *", start_at=at(120), end_at=at(240), overlap="queue")
    plan(60, 120, 180, 240, 300)
    assert [due for due, _, _ in history(task)] == [120, 180, 240]
    assert fresh(task).next_at is None


@pytest.mark.parametrize(
    ("month", "day", "times"),
    [(3, 30, ["30 01:30", "31 01:00", "01 00:30"]), (10, 26, ["26 00:30", "27 00:30", "28 01:30"])],
)
def test_half_past_two_runs_once_a_day_over_a_clock_change(month, day, times):
    first = datetime(2030, month, day, tzinfo=UTC)
    task = define(cron="30 2 * * *", timezone="Europe/Berlin", overlap="queue", now=first)
    plan(*(second_of(first) + half * 1800 for half in range(3 * 48)))
    runs = task.runs.order_by("due_at")
    assert [(f"{run.due_at:%d %H:%M}", run.state) for run in runs] == [(t, "queued") for t in times]


def test_a_clock_set_back_repeats_no_due_time():
    task = define(every=10, overlap="queue")
    plan(10, 20)
    define(every=5, overlap="queue", now=at(3))
    plan(5, 10, 15, 20, 25)
    assert [due for due, _, _ in history(task)] == [10, 20, 25]


def test_the_table_itself_refuses_a_second_record_of_a_due_time():
    task = define(every=10)
    plan(10)
    with pytest.raises(IntegrityError):
        Run.of(task, due_at=at(10), planned_at=at(10)).save()


def spoil(task):
    spoilt = task.spec.model_copy(update={"cron": "0 0 30 2 *"})
    Definition.objects.filter(pk=task.definition_id).update(json=spoilt.model_dump_json())


def test_a_bad_schedule_in_the_table_stops_only_its_own_task(project):
    bad, good = define("bad", cron="* * * * *"), define("good", cron="* * * * *")
    spoil(bad)
    plan(60, 61)
    assert (history(bad), history(good)) == ([], [(60, "queued", 1)])
    assert "never" in fresh(bad).schedule_error
    assert Event.objects.get().kind == "bad_schedule"
    with pytest.raises(Conflict, match="Mend"):
        tasks.set_paused(project, "bad", False, now=at(62))
    mended = define("bad", cron="* * * * *", now=at(62))
    assert (mended.schedule_error, mended.next_at) == ("", at(120))


def test_an_error_is_cleared_once_the_same_schedule_works_again(project):
    task = define(cron="* * * * *")
    Task.objects.update(next_at=None, schedule_error="unknown time zone")
    tasks.set_paused(project, "job", False, now=at(1))
    assert (fresh(task).schedule_error, fresh(task).next_at) == ("", at(60))


def test_the_next_moment_is_the_first_due_time_or_delayed_run():
    assert planning.next_moment() is None
    task = define(every=60)
    assert planning.next_moment() == at(60)
    request_run(task, not_before=at(20.5))
    assert planning.next_moment() == at(20.5)
    queue.release_delayed(at(21))
    assert planning.next_moment() == at(60)
