"""Which runs stand in the way of a due time, and how a backfill and a schedule share a task."""

import pytest

from tests.support.domain import fresh
from tests.tickwork.core.alerts.support import add_channel, outbox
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
    report,
    request_run,
    start,
)
from tickwork.core import queue
from tickwork.core.models import Alert
from tickwork.core.planning import loads
from tickwork.core.reports import diagnosis
from tickwork.core.runs import control
from tickwork.core.submitting import backfill, requests

pytestmark = pytest.mark.usefixtures("node")
POLICIES = ["skip", "queue", "replace"]


@pytest.fixture(params=["counted together", "counted one by one"])
def either_count(request, monkeypatch):
    if request.param == "counted one by one":
        monkeypatch.setattr(loads, "RUNS_COUNTED", 1)


def put_aside(kind, task, node):
    if kind == "booked":
        return request_run(task, not_before=at(7 * DAY))
    if kind == "after":
        return request_run(task, after=[request_run(define("other", group="empty")).pk])
    run = request_run(task)
    if kind == "paused":
        control.pause(run.pk, by="ann")
    else:
        node.finish(*node.claim(now=START), exit_code=1, now=START)
    return run


def fill(task, count):
    asked = backfill.BackfillRequest(start=at(-10 * count), end=at(-10))
    return backfill.start(task.project, task.name, asked, by="ann", now=START)[0]


@pytest.mark.usefixtures("either_count")
@pytest.mark.parametrize("overlap", POLICIES)
@pytest.mark.parametrize("kind", ["booked", "paused", "after", "retrying"])
def test_a_run_that_cannot_start_now_is_not_in_the_way(node, kind, overlap):
    task = define(every=10, overlap=overlap, max_queued=1, retries=1, retry_delay=HOUR)
    run = put_aside(kind, task, node)
    assert diagnosis.diagnose(task, at(1)).obstacles == []
    plan(10)
    assert [each.due_at for each in claimed(node, now=at(10))] == [at(10)]
    assert not fresh(run).is_finished


def test_scheduled_runs_that_wait_for_retries_are_bounded_by_max_queued(node):
    task = define(every=10, max_queued=2, retries=1, retry_delay=HOUR)
    for second in (10, 20):
        plan(second)
        node.finish(*node.claim(now=at(second)), exit_code=1, now=at(second))
    plan(30)
    assert outcome(task.runs.get(due_at=at(30))) == ("skipped", "max_queued")


def test_a_booked_run_counts_once_its_time_has_come():
    task = define(every=10)
    request_run(task, not_before=at(9))
    queue.release_delayed(at(9))
    plan(10)
    assert outcome(task.runs.get(due_at=at(10))) == ("skipped", "overlap")


def test_a_paused_attempt_counts_and_the_skipping_is_alerted(node):
    task = define(every=200)
    attempt = start(node, task)
    control.pause(attempt.run_id, by="ann")
    report(attempt, paused=True)
    plan(200)
    assert not Alert.objects.exists()
    plan(400, 600)
    assert [state for _, state, _ in history(task)] == ["paused", *["skipped"] * 3]
    alert = Alert.objects.get(event="late")
    assert alert.summary == f"job skips its due times: run {attempt.run_id} is paused"


def test_skipping_for_a_requested_run_that_does_not_get_its_turn_is_told_once():
    channel, task = add_channel(), define(every=200)
    run = request_run(task)
    plan(200)
    assert outbox(channel) == []
    plan(400, 600)
    [message] = outbox(channel)
    assert message["summary"] == f"job skips its due times: run {run.pk} is still queued"


def test_replace_spares_a_requested_run_that_has_not_started(node):
    task = define(every=10, overlap="replace")
    executing, waiting = start(node, task), request_run(task)
    plan(10)
    assert (fresh(executing.run).wanted, fresh(waiting).state) == ("stopped", "queued")


def test_a_broadcast_counts_as_one_run(node):
    task = define(every=10, broadcast=True, concurrency=2)
    plan(10)
    node.open_parents(now=at(10))
    node.claim(now=at(10))
    plan(20)
    assert task.runs.get(due_at=at(20)).state == "queued"


@pytest.mark.usefixtures("either_count")
@pytest.mark.parametrize("overlap", POLICIES)
def test_a_due_time_goes_ahead_of_a_backfill_and_ends_none_of_it(node, overlap):
    task = define(every=10, overlap=overlap, max_queued=1)
    fill(task, 3)
    [first] = node.claim(now=START)
    plan(10)
    assert (fresh(first.run).wanted, claimed(node)) == ("running", [])
    node.finish(first, now=at(11))
    order = []
    while attempts := node.claim(now=at(12)):
        node.finish(*attempts, now=at(12))
        order.append(attempts[0].run.due_at)
    assert order == [at(10), at(-20), at(-10)]


def test_due_times_are_not_skipped_while_a_long_backfill_run_keeps_them_waiting(node):
    task = define(every=10, max_queued=3)
    fill(task, 1)
    node.claim(now=START)
    plan(10, 20, 30, 40)
    causes = task.runs.filter(is_backfill=False).order_by("due_at").values_list("cause", flat=True)
    assert list(causes) == ["", "", "", "max_queued"]


@pytest.mark.parametrize("priority", [0, 5])
@pytest.mark.parametrize("overlap", ["queue", "replace"])
def test_a_schedule_that_leaves_no_gap_takes_turns_with_a_backfill(node, overlap, priority):
    task = define(every=10, overlap=overlap, priority=priority)
    fill(task, 2)
    plan(10)
    turns = []
    for second in (20, 40, 60, 80):
        [attempt] = node.claim(now=at(second - 1))
        plan(second, second + 10)
        node.finish(attempt, now=at(second + 11))
        turns.append(attempt.run.is_backfill)
    assert turns == [False, True, False, True]


def test_a_backfill_takes_slots_after_other_tasks_of_its_priority(node):
    fill(define(every=10, concurrency=None), 3)
    other = request_run(define("other"))
    assert claimed(node, 1) == [other]


def test_the_rerun_of_a_backfilled_run_is_not_replaced(node):
    [run] = fill(define(every=10, overlap="replace"), 1)
    node.finish(*node.claim(now=START), exit_code=1, now=START)
    again, _ = requests.rerun(run.pk, by="ann", now=START)
    node.claim(now=START)
    plan(10)
    assert fresh(again).wanted == "running"
