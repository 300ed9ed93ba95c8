"""Every accepted event has exactly one record."""

from datetime import timedelta
from functools import partial

import pytest

from tests.support.domain import PaperNode, define, fresh
from tests.support.secrets import set_secret
from tests.tickwork.core.runs.events.support import assignment_of, events_of, runs_of
from tests.tickwork.core.support import together
from tickwork.core import queue
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import tasks
from tickwork.core.maintenance import projects
from tickwork.core.models import Rollup, Run
from tickwork.core.reports.statistics import rolling
from tickwork.core.runs import control
from tickwork.core.runs.accepting import accept
from tickwork.core.runs.events.intake import NewEvent

pytestmark = pytest.mark.django_db(transaction=True)


def hooked(debounce=0, **fields):
    set_secret("HOOK", "a long secret")
    return define(on=[{"webhook": {"secret": "HOOK"}, "debounce": debounce}], **fields)


def event(task, **fields):
    return NewEvent(task.pk, task.spec.on[0], "a delivery", **fields)


def send(task, now=None, **fields):
    return accept([event(task, **fields)], now or database_now())[0]


def test_events_queue_behind_the_limit_and_past_the_default_of_max_queued():
    task = hooked()

    accept([event(task)] * 120, database_now())

    assert [run.state for run in runs_of(task)] == ["queued"] * 120
    assert len(PaperNode().claim()) == 1


def test_a_key_gives_one_record_also_at_once_and_in_one_batch():
    task = hooked()

    together(*[partial(send, task, key="1")] * 4)
    again, first, second = accept([event(task, key=key) for key in "122"], database_now())

    assert [(each.run_id, each.is_new) for each in (again, first, second)] == [
        (runs_of(task)[0].pk, False),
        (runs_of(task)[1].pk, True),
        (runs_of(task)[1].pk, False),
    ]
    assert len(events_of(task)) == len(runs_of(task)) == 2


@pytest.mark.parametrize(
    ("cause", "prepare", "words"),
    [
        ("paused", lambda: hooked(paused=True), "paused by tester"),
        ("max_queued", lambda: hooked(max_queued=1), "queue was full (max_queued 1)"),
        ("quota", lambda: projects.save("default", {"quotas": {"queued": 1}}), "quota"),
        ("params", lambda: hooked(params={"n": 1}), "'x' is not a whole number"),
        (
            "task_deleted",
            lambda: tasks.delete(hooked().project, "job", by="", now=database_now()),
            "deleted",
        ),
    ],
)
def test_what_cannot_run_is_recorded_as_skipped(cause, prepare, words):
    task = hooked(params={"n": "text"})
    send(task)
    prepare()

    receipt = send(task, values={"n": "x"} if cause == "params" else {})

    record = Run.objects.get(pk=receipt.run_id)
    assert (record.state, record.cause, record.event) == ("skipped", cause, "webhook")
    assert words in receipt.skipped == record.reason
    assert events_of(task)[-1].run == record


def test_a_flurry_makes_one_run_with_its_last_event():
    task, node, start = hooked("10s", params={"n": 0}), PaperNode(), database_now()

    def at(seconds):
        return start + timedelta(seconds=seconds)

    accept([event(task, values={"n": 1})] * 2, at(0))
    send(task, at(8), values={"n": 3}, details={"delivery": "last"})
    assert queue.release_delayed(at(17)) == 0
    assert queue.release_delayed(at(18)) == 1
    send(task, at(17))  # Its clock was read before that, and the run may be claimed any moment.

    [attempt] = node.claim(now=at(18))
    env = assignment_of(attempt).env
    assert (env["TICKWORK_PARAM_N"], env["TICKWORK_EVENT_COUNT"]) == ("3", "3")
    assert env["TICKWORK_EVENT_DELIVERY"] == "last"
    assert [run.count for run in runs_of(task)] == [3, 1]
    node.finish(attempt)
    rolling.roll_up(database_now())
    assert {row.counts["run.succeeded"] for row in Rollup.objects.filter(scope="task")} == {1}


def test_an_endless_flurry_still_runs():
    task, start = hooked("10s"), database_now()

    for seconds in range(0, 109, 9):
        send(task, start + timedelta(seconds=seconds))

    first, second = runs_of(task)
    assert (first.count, first.not_before, second.count) == (12, start + timedelta(seconds=100), 1)


def test_a_stopped_run_takes_no_more_events():
    task = hooked("1h")
    first = send(task)
    control.withdraw(first.run_id, by="tester", now=database_now())

    assert send(task).run_id != first.run_id


@pytest.mark.mysql
def test_a_flurry_that_races_the_claim_is_counted_whole():
    task, node = hooked(0.02, concurrency=None), PaperNode(slots=100)
    told = {}

    def flurry():
        for _ in range(15):
            send(task)

    def claim():
        for _ in range(15):
            queue.release_delayed(database_now())
            told.update((each.run_id, each.run.count) for each in node.claim())

    together(flurry, flurry, claim)

    assert sum(run.count for run in runs_of(task)) == len(events_of(task)) == 30
    assert all(fresh(Run(pk=pk)).count == count for pk, count in told.items())
