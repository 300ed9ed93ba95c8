import threading

import pytest
from django.db import connection, transaction

from tests.support.domain import PaperNode, define, fresh, request_run
from tests.support.teams import make_project
from tests.tickwork.core.alerts.support import add_channel, events, execute, later, outbox
from tickwork.core.alerts import endings, node_crashes
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import tasks
from tickwork.core.gateway import nodes
from tickwork.core.models import Alert, Delivery, Node
from tickwork.core.monitoring import task_checks
from tickwork.core.planning import planning
from tickwork.core.submitting import requests


def crash(paper):
    beats = Node.objects.get(pk=paper.session_id.node_id).beats
    assert nodes.declare_crashed(paper.session_id, beats=beats, now=database_now())


def test_ten_failures_are_one_alert_and_the_next_success_one_recovery(paper):
    channel, task = add_channel(), define()
    execute(paper, task, 0)
    first, *_ = [execute(paper, task, 3) for _ in range(10)]
    good, _ = execute(paper, task, 0), execute(paper, task, 0)
    again = execute(paper, task, 3)

    said = [(each["event"], each["task"], each["run"]) for each in outbox(channel)]
    assert said == [
        ("failed", "job", first.pk),
        ("recovered", "job", good.pk),
        ("failed", "job", again.pk),
    ]
    assert [(a.count, a.state) for a in Alert.objects.order_by("pk")] == [
        (10, "closed"),
        (1, "open"),
    ]


def test_a_failure_waits_for_the_last_retry(paper):
    channel = add_channel()
    request_run(define(retries=1, retry_delay=0))
    paper.finish(paper.claim()[0], exit_code=1)
    assert events(channel) == []
    paper.finish(paper.claim()[0], exit_code=1)
    assert events(channel) == ["failed"]


def test_the_message_is_written_in_the_transaction_of_the_result(paper):
    add_channel()
    run = request_run(define())
    (attempt,) = paper.claim()
    with transaction.atomic():
        paper.finish(attempt, exit_code=1)
        assert Delivery.objects.count() == 1
        transaction.set_rollback(True)
    assert (fresh(run).state, Delivery.objects.count()) == ("running", 0)


def test_a_healthy_batch_costs_one_query(paper, django_assert_num_queries):
    add_channel()
    runs = [fresh(execute(paper, define(f"job-{n}"), 0)) for n in range(3)]
    with django_assert_num_queries(1):
        endings.report(runs, runs[-1].finished_at)


def test_alerts_are_routed_by_project_task_tag_and_event(paper):
    make_project("other")
    silent = [add_channel(project="other"), add_channel("crashes", events=["crashed", "recovered"])]
    by_task, by_tag = add_channel("task", tasks=["a"]), add_channel("tag", tags=["db"])
    for task in (define("a"), define("b", tags=["db"]), define("c")):
        execute(paper, task, 1)
        execute(paper, task, 0)

    assert [each["task"] for each in outbox(by_task)] == ["a", "a"]
    assert [each["task"] for each in outbox(by_tag)] == ["b", "b"]
    assert [events(channel) for channel in silent] == [[], []]


def test_a_new_channel_hears_of_a_series_at_its_next_failure(paper):
    task = define()
    execute(paper, task, 1)
    channel = add_channel()
    execute(paper, task, 1)
    assert [(each["event"], each["count"]) for each in outbox(channel)] == [("failed", 2)]


def test_failed_steps_alert_once_as_their_workflow_with_a_steps_log(paper):
    channel = add_channel()
    steps = [{"name": name, "command": "false"} for name in "ab"]
    run = request_run(define("flow", command=None, steps=steps))
    paper.open_parents()
    for attempt in paper.claim():
        paper.finish(attempt, exit_code=1, last_notice="no such table\n")

    (message,) = outbox(channel)
    assert (message["task"], message["run"], message["log"]) == ("flow", run.pk, "no such table")


@pytest.mark.parametrize(("by", "expected"), [("ana", ["failed"]), ("ana (test run)", [])])
def test_one_off_runs_of_the_same_work_are_one_series(project, paper, by, expected):
    channel = add_channel()
    for _ in range(2):
        requests.submit(project, {"command": "false"}, by=by, now=database_now())
        paper.finish(paper.claim()[0], exit_code=1)
    assert events(channel) == expected


@pytest.mark.parametrize(("count", "listed"), [(2, [1, 1]), (11, [11])])
def test_missed_runs_alert_and_a_crowd_of_them_shares_a_message(project, count, listed):
    channel = add_channel()
    for number in range(count):
        define(f"job-{number}", every=60, misfire="skip")
    planning.plan_due(later(minutes=10))
    assert [(m["event"], len(m["runs"])) for m in outbox(channel)] == [
        ("missed", length) for length in listed
    ]


def test_a_nodes_crash_is_one_message_that_lists_each_projects_own_runs(paper):
    make_project("billing")
    make_project("idle")
    ours, theirs, idle = (add_channel(project=name) for name in ("default", "billing", "idle"))
    runs_only = add_channel("runs", events=["failed", "crashed"])
    for task in (define("a"), define("b"), define("c", retries=1), define("x", project="billing")):
        request_run(task)
    assert len(paper.claim()) == 4

    crash(paper)

    def heard(channel):
        return [(m["event"], [run["task"] for run in m["runs"]]) for m in outbox(channel)]

    assert heard(ours) == [("node_crashed", ["a", "b", "c"])]
    assert heard(theirs) == [("node_crashed", ["x"])]
    assert heard(runs_only) == [("crashed", ["a", "b"])]
    assert heard(idle) == []


def test_an_idle_nodes_crash_and_its_return_reach_the_project_default(paper):
    channel = add_channel()
    crash(paper)
    node_crashes.note_returns(database_now())
    assert events(channel) == ["node_crashed"]
    PaperNode()
    node_crashes.note_returns(database_now())
    assert events(channel) == ["node_crashed", "recovered"]


def test_a_deleted_tasks_alert_closes_without_a_word(project, paper):
    channel = add_channel()
    execute(paper, define(), 1)
    tasks.delete(project, "job", by="ana", now=database_now())
    task_checks.close_abandoned(database_now())
    assert (Alert.objects.get().state, events(channel)) == ("closed", ["failed"])


@pytest.mark.mysql
def test_runs_that_fail_together_make_one_alert(paper):
    channel, task = add_channel(), define(concurrency=None)
    for _ in range(4):
        request_run(task)
    together = threading.Barrier(4)

    def fail(attempt):
        together.wait()
        paper.finish(attempt, exit_code=1)
        connection.close()

    threads = [threading.Thread(target=fail, args=(each,)) for each in paper.claim()]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (Alert.objects.get().count, events(channel)) == (4, ["failed"])
