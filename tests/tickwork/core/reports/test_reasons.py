import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.domain import PaperNode, fresh
from tests.tickwork.core.support import START, at, define, reason, request_run, start
from tickwork.core.gateway import nodes
from tickwork.core.planning import hold
from tickwork.core.reports import reasons

pytestmark = pytest.mark.usefixtures("node")


def test_a_run_that_nothing_keeps_is_about_to_start():
    assert reason(request_run(define())) == "about to start"


def test_run_now_while_a_serial_task_runs_is_queued_with_the_reason(node):
    task = define()
    running = start(node, task).run
    run = request_run(task)
    assert (reason(running), fresh(run).state) == ("", "queued")
    assert reason(run) == "waiting for 1 run of the task to end: its concurrency limit is 1"


def test_a_run_that_is_claimed_after_it_was_read_as_queued_still_has_a_reason(node):
    run = start(node, define()).run
    run.state, run.attempt_count = "queued", 0
    assert reasons.explain([run], START) == {run.pk: "about to start"}


def test_a_run_behind_other_queued_ones_says_so():
    task = define()
    request_run(task)
    assert reason(request_run(task)) == "waiting for earlier runs: its concurrency limit is 1"


def test_a_retry_says_what_went_wrong_and_until_when_it_waits(node):
    attempt = start(node, define(retries=1))
    node.finish(attempt, exit_code=4, now=START)
    assert reason(attempt.run) == (
        "attempt 1 failed (exited with code 4); waiting until 2030-01-01 00:00:10 UTC"
    )


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"group": "db"}, "no live node in group db"),
        ({"node": "db-1"}, "no live node named db-1"),
        ({"user": "pg"}, "no live node in group default allows the user pg (see --allow-user)"),
    ],
)
def test_a_run_that_no_node_would_take_says_what_is_lacking(fields, why):
    assert reason(request_run(define(**fields))) == why


def test_the_reason_follows_the_nodes_as_they_come_and_go(node):
    run = request_run(define())
    nodes.set_drained("node-1", True)
    assert reason(run) == "every live node in group default is draining"
    nodes.leave(node.session_id, START)
    assert reason(run) == "no live node in group default"
    PaperNode("new", now=START)
    assert reason(run) == "about to start"
    assert reason(run, now=at(16)) == "no live node in group default"


@pytest.mark.parametrize(
    ("fields", "place"), [({"group": "db"}, "in group db"), ({"node": "small"}, "on node small")]
)
def test_a_run_waits_for_a_free_slot(fields, place):
    task = define(concurrency=None, **fields)
    start(PaperNode("small", groups=["db"], slots=1, now=START), task)
    assert reason(request_run(task)) == f"waiting for a free slot {place}"


def test_a_held_run_names_who_held_it_and_why():
    hold.hold(by="ann", reason="restoring a backup")
    assert reason(request_run(define())) == "every node was put on hold by ann: restoring a backup"


def test_a_running_run_says_when_its_node_has_gone_silent(node):
    run = start(node, define()).run
    assert reason(run, now=at(15)) == ""
    assert reason(run, now=at(90)) == "node node-1 has been silent for 1m30s"


def test_a_run_that_ends_while_it_is_being_read_is_not_said_to_wait(node):
    attempt = start(node, define())
    node.finish(attempt, now=at(1))
    assert reasons.explain([attempt.run], at(1)) == {attempt.run_id: ""}


def test_a_page_of_reasons_costs_no_more_queries_than_two():
    runs = [fresh(request_run(define(f"task-{n % 3}"))) for n in range(9)]

    def queries(some):
        with CaptureQueriesContext(connection) as made:
            reasons.explain(some, START)
        return len(made)

    assert queries(runs) == queries(runs[2:4])  # One is ready, and one behind its limit.
