import pytest
from django.db import transaction

from tests.support.domain import PaperNode, fresh
from tests.tickwork.core.support import START, at, claimed, crash, define, request_run, start
from tickwork.core import queue
from tickwork.core.claiming import claims
from tickwork.core.db import database
from tickwork.core.models import QueueEntry, Run
from tickwork.core.runs import attempts, outcomes
from tickwork.core.sql import limits

pytestmark = pytest.mark.usefixtures("project")


def test_a_claim_opens_an_attempt_on_its_node(node):
    run = request_run(define())
    assert claims.has_work(node.for_runs)
    [attempt] = node.claim(now=at(2))
    assert (fresh(run).state, fresh(run).started_at) == ("running", at(2))
    assert (attempt.run, attempt.number, fresh(attempt).node.name) == (run, 1, "node-1")
    assert not claims.has_work(node.for_runs)
    assert claimed(node) == []


def test_runs_start_by_priority_then_due_time_then_id_across_targets():
    node = PaperNode(groups=["a", "b"], now=START)
    a, b = define("a", group="a", concurrency=None), define("b", group="b", concurrency=None)
    pinned = define("pinned", node="node-1", priority=7)
    low = request_run(a, priority=0, now=at(0))
    late = request_run(a, now=at(2))
    early, twin = request_run(b, now=at(1)), request_run(a, now=at(1))
    high = request_run(pinned, now=at(3))
    urgent = request_run(b, priority=9, now=at(4))
    assert claimed(node, 3) == [urgent, high, early]
    assert claimed(node, 0) == []
    assert claimed(node, 8) == [twin, late, low]


def test_an_urgent_run_goes_to_the_head_of_its_serial_tasks_line(node):
    task = define()
    request_run(task)
    urgent = request_run(task, priority=9, now=at(1))
    assert claimed(node) == [urgent]


def test_only_a_node_of_its_group_claims_a_run(node):
    run = request_run(define(group="db"))
    assert claimed(node) == claimed(PaperNode("upper", groups=["DB"])) == []
    assert claimed(PaperNode("db-1", groups=["web", "db"])) == [run]


def test_node_overrides_group(node):
    run = request_run(define(node="chosen"))
    assert claimed(node) == claimed(PaperNode("Chosen")) == []
    assert claimed(PaperNode("chosen", groups=["other"])) == [run]


def test_only_a_node_that_allows_its_user_claims_a_run(node):
    run, plain = request_run(define(user="backup")), request_run(define("plain"))
    assert claimed(PaperNode("upper", users=["Backup"])) == [plain]
    assert claimed(node) == []
    assert claimed(PaperNode("allowing", users=["backup"])) == [run]


def test_concurrency_holds_across_nodes(node):
    task, other = define(concurrency=2), PaperNode("other")
    runs = [request_run(task) for _ in range(4)]
    [first] = node.claim(1, now=START)
    assert claimed(other) == [runs[1]]
    assert claimed(node) == []
    node.finish(first, now=at(1))
    assert claimed(other) == [runs[2]]


def test_a_claim_counts_for_itself_even_if_too_many_runs_are_ready(node):
    task = define()
    first, second = request_run(task), request_run(task)
    QueueEntry.objects.update(stage="ready")
    assert claimed(node) == [first]
    assert fresh(second).entry.stage == "parked"


def test_after_concurrency_is_lowered_nothing_starts_until_fewer_run(node):
    task = define(concurrency=5)
    runs = [request_run(task) for _ in range(7)]
    running = node.claim(now=START)
    assert len(running) == 5
    define(concurrency=2)
    for attempt in running[:3]:
        node.finish(attempt, now=at(1))
        assert claimed(node) == []
    node.finish(running[3], now=at(2))
    assert claimed(node) == [runs[5]]


@pytest.mark.parametrize(("before", "after", "more"), [(1, 3, 2), (1, None, 4), (None, 2, 1)])
def test_a_new_concurrency_applies_to_the_runs_in_line(node, before, after, more):
    task = define(concurrency=before)
    start(node, task)
    for _ in range(4):
        request_run(task)
    define(concurrency=after)
    assert len(claimed(node)) == more


def test_ten_thousand_blocked_runs_stay_out_of_the_claims_way(node):
    serial = define("serial", priority=9)
    attempt = start(node, serial)
    with transaction.atomic():
        Run.objects.bulk_create(
            (Run.of(serial, due_at=START) for _ in range(10_000)), database.BATCH_SIZE
        )
        blocked = list(serial.runs.filter(state="queued").prefetch_related("definition"))
        queue.enqueue(blocked, limits.lock([serial.limit_id]), START)
    other = request_run(define("other", priority=0))

    assert [entry.pk for entry in QueueEntry.objects.filter(stage="ready")] == [other.pk]
    assert claimed(node, 1) == [other]
    node.finish(attempt, now=at(1))
    assert [entry.pk for entry in QueueEntry.objects.filter(stage="ready")] == [
        min(run.pk for run in blocked)
    ]


def test_endings_reported_together_let_in_the_head_of_each_line(node):
    lines = [[request_run(t) for _ in range(5)] for t in (define("a"), define("b"), define("c"))]
    results = [
        outcomes.Result(token=attempt.token, ending="exited", exit_code=0, finished_at=START)
        for attempt in node.claim(now=START)
    ]
    attempts.record_results(results, START)
    assert claimed(node) == [line[1] for line in lines]


@pytest.mark.parametrize("concurrency", [1, None])
def test_a_delayed_run_waits_for_its_time_and_blocks_no_other(node, concurrency):
    task = define(concurrency=concurrency)
    delayed = request_run(task, not_before=at(60), priority=9)
    node.finish(start(node, task), now=at(1))
    queue.release_delayed(at(59))
    assert claimed(node) == []
    queue.release_delayed(at(60))
    assert claimed(node) == [delayed]


def test_a_node_declared_crashed_claims_nothing(node):
    request_run(define())
    crash(node)
    assert claimed(node) == []
