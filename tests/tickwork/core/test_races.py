"""Real threads on real connections. SQLite's one write lock would hide all of this."""

import io
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from unittest.mock import Mock

import pytest
from django.db import transaction

from tests.support.domain import PaperNode, fresh
from tests.support.waiting import wait_until
from tests.tickwork.core.support import (
    START,
    at,
    claimed,
    crash,
    define,
    history,
    outcome,
    plan,
    request_run,
    start,
    together,
)
from tests.tickwork.core.teams import backlog, one_run, set_capacity, team
from tickwork.common.errors import Conflict, Invalid, OverQuota
from tickwork.core.definitions import scripts, tasks
from tickwork.core.models import Attempt, Blob, Event, Limit, QueueEntry, Run
from tickwork.core.planning import hold
from tickwork.core.runs import control
from tickwork.core.submitting import idempotency, requests

pytestmark = [pytest.mark.mysql, pytest.mark.usefixtures("project")]


@pytest.fixture
def overlap(database_server):
    """Hold back the first call's commit until the second has ended, or waits for a lock."""

    def someone_waits():
        [(_, count)] = database_server.execute("SHOW STATUS LIKE 'Innodb_row_lock_current_waits'")
        return int(count)

    def overlap(first, second):
        before = someone_waits()
        with ThreadPoolExecutor(1) as pool:
            with transaction.atomic():
                answer = first()
                other = pool.submit(together, second)
                wait_until(lambda: other.done() or someone_waits() > before, "the second call")
            return answer, other.result()[0]

    return overlap


def test_several_planners_record_each_due_time_once():
    defined = [define(f"task-{n}", every=1, overlap="queue") for n in range(10)]
    together(*[partial(plan, *range(1, 13))] * 3)
    for task in defined:
        assert history(task) == [(second, "queued", 1) for second in range(1, 13)]


def test_a_planner_passes_over_a_task_that_another_is_planning(overlap):
    task = define(every=1, overlap="queue")
    overlap(partial(plan, 1), partial(plan, 1))
    assert history(task) == [(1, "queued", 1)]


def test_an_edit_during_planning_loses_and_repeats_no_due_time(overlap):
    task = define(every=10, overlap="queue")
    overlap(partial(plan, 10), partial(define, every=5, overlap="queue", now=at(10)))
    plan(15)
    assert history(task) == [(10, "queued", 1), (15, "queued", 1)]


def test_a_run_queued_as_its_limit_frees_is_not_left_parked(node, overlap):
    task = define()
    attempt = start(node, task)
    run, _ = overlap(partial(request_run, task), partial(node.finish, attempt, now=START))
    [attempt] = node.claim(now=START)
    assert attempt.run == run
    _, run = overlap(partial(node.finish, attempt, now=START), partial(request_run, task))
    assert claimed(node) == [run]


def test_two_endings_at_once_let_in_two_runs(node, overlap):
    task = define(concurrency=2)
    runs = [request_run(task) for _ in range(5)]
    overlap(*(partial(node.finish, attempt, now=START) for attempt in node.claim(now=START)))
    assert claimed(node) == runs[2:4]


def test_two_results_of_a_task_without_a_cap_do_not_wait_for_each_other(node):
    task = define(concurrency=None)
    first, second = start(node, task), start(node, task)
    with transaction.atomic():
        node.finish(first, now=START)
        together(partial(node.finish, second, now=START))
    assert [outcome(each.run)[0] for each in (first, second)] == ["succeeded"] * 2


@pytest.mark.parametrize("is_capped_first", [True, False])
def test_a_cap_that_is_set_as_a_run_ends_leaves_no_run_parked(node, overlap, is_capped_first):
    task = define(concurrency=None)
    attempt, waiting = start(node, task), request_run(task)
    calls = [partial(define, concurrency=1), partial(node.finish, attempt, now=START)]
    overlap(*(calls if is_capped_first else reversed(calls)))
    assert claimed(node) == [waiting]


def test_a_claim_passes_over_what_another_holds_in_each_of_its_groups():
    first, second = (PaperNode(name, groups=["a", "b"], now=START) for name in ("one", "two"))
    a, b = (define(group, group=group, concurrency=None) for group in "ab")
    runs = [request_run(task) for task in (a, b, a, b, a, b)]
    with transaction.atomic():
        assert claimed(first, 2) == runs[:2]  # It has locked the first of each group.
        assert together(partial(claimed, second, 2)) == [runs[2:4]]


def test_two_claims_at_once_do_not_both_take_the_last_place(node, overlap):
    task, other = define(), PaperNode("other")
    first, _ = request_run(task), request_run(task)
    QueueEntry.objects.update(stage="ready")
    assert overlap(partial(claimed, node, 1), partial(claimed, other, 1)) == ([first], [])


@pytest.mark.parametrize("concurrency", [1, None])
class TestAgainstAClaim:
    @pytest.fixture
    def run(self, concurrency):
        return request_run(define(concurrency=concurrency))

    @pytest.mark.parametrize(
        ("steer", "wanted"),
        [(partial(control.stop, now=START), "stopped"), (control.pause, "paused")],
    )
    def test_an_order_that_comes_second_reaches_the_attempt(
        self, node, overlap, run, steer, wanted
    ):
        overlap(partial(claimed, node), partial(steer, run.pk, by="ann"))
        assert (fresh(run).state, fresh(run).wanted) == ("running", wanted)

    def test_a_stop_that_comes_first_prevents_it(self, node, overlap, run):
        stop = partial(control.stop, run.pk, by="ann", now=START)
        assert overlap(stop, partial(claimed, node)) == (None, [])
        assert outcome(run) == ("stopped", "requested")

    def test_a_delete_spares_the_attempt(self, project, node, overlap, run):
        overlap(partial(claimed, node), partial(tasks.delete, project, "job", by="ann", now=START))
        assert (fresh(run).state, fresh(run).wanted) == ("running", "running")

    def test_an_edit_leaves_the_attempt_alone_and_counts_it(self, node, overlap, run):
        request_run(run.task)
        overlap(partial(claimed, node, 1), partial(define, command="new", concurrency=1))
        assert fresh(run).definition.spec.command == "true"
        assert claimed(node) == []

    def test_declaring_the_node_crashed_sees_the_attempt(self, node, overlap, run):
        overlap(partial(claimed, node), partial(crash, node))
        assert outcome(run) == ("crashed", "node_lost")


@pytest.mark.parametrize("order", [1, -1], ids=["result first", "result second"])
@pytest.mark.parametrize("request_", ["stop", "delete"])
def test_a_failure_that_meets_a_stop_or_a_delete_is_not_retried(
    project, node, overlap, request_, order
):
    attempt = start(node, define(retries=1, retry_delay=0))
    end = {
        "stop": partial(control.stop, attempt.run_id, by="ann", now=START),
        "delete": partial(tasks.delete, project, "job", by="ann", now=START),
    }[request_]
    overlap(*[partial(node.finish, attempt, exit_code=1, now=START), end][::order])
    assert fresh(attempt.run).is_finished
    assert not QueueEntry.objects.exists()


def test_requests_with_one_key_queue_one_run(project):
    define()
    answers = together(*[partial(requests.run_now, project, "job", by="a", now=START, key="k")] * 4)
    assert {run for run, _ in answers} == {Run.objects.get()}
    assert [is_new for _, is_new in answers].count(True) == 1


def test_one_key_for_two_tasks_at_once_is_refused_for_the_second(project, overlap):
    ask = partial(requests.run_now, project, by="ann", now=START, key="key")
    first, second = define("first"), define("second")
    with pytest.raises(Invalid, match="different request"):
        overlap(partial(ask, first.name), partial(ask, second.name))
    assert Run.objects.get().task == first


def test_a_repeat_that_finds_no_room_and_then_loses_the_key_gets_the_first_answer(project, overlap):
    ask = partial(idempotency.once, project, "key", {}, now=START)
    run, answers = request_run(define()), []
    refused_once = Mock(side_effect=[OverQuota("quota", "There is no room."), []])
    overlap(partial(ask, lambda: [run]), lambda: answers.append(ask(refused_once)))
    assert answers == [([run], False)]


def test_saves_of_one_new_task_make_one_task():
    saved = together(*(partial(define, command=f"echo {n}") for n in range(4)))
    assert sorted(task.definition.number for task in saved) == [1, 2, 3, 4]
    assert Limit.objects.count() == 1


def test_uploads_of_one_file_store_it_once(project):
    def upload():
        return scripts.upload(project, "job.sh", io.BytesIO(b"x" * 10**6), by="ann", now=START)

    assert {version.number for version, _ in together(*[upload] * 4)} == {1}
    assert Blob.objects.get().parts.count() == 2


def test_holds_placed_at_once_are_one_hold():
    together(*[partial(hold.hold, by="ann")] * 3)
    assert Event.objects.count() == 1


class Crowd:
    """Nodes and operators at work on the same few tasks, with a tally of its own."""

    LIMITS = {"serial": 1, "pair": 2, "free": None}

    def __init__(self):
        self.tasks = [self.define(name) for name in self.LIMITS]
        self.executing = {task.pk: set() for task in self.tasks}
        self.quiet = threading.Event()

    def define(self, name, **fields):
        return define(name, concurrency=self.LIMITS[name], retries=1, retry_delay=0, **fields)

    def work(self, node):
        dice = random.Random(node.name)

        def is_over():
            attempts = node.claim(2, now=START)
            for attempt in attempts:
                executing = self.executing[attempt.run.task_id]
                executing.add(attempt.pk)
                assert len(executing) <= (attempt.run.definition.spec.concurrency or 100)
            for attempt in attempts:
                self.executing[attempt.run.task_id].remove(attempt.pk)
                node.finish(attempt, exit_code=dice.choice([0, 0, 1]), now=START)
            return self.quiet.is_set() and not Run.objects.unfinished().exists()

        wait_until(is_over, "every run to end", timeout=90)

    def operate(self, seed):
        dice = random.Random(seed)
        for _ in range(20):
            task = dice.choice(self.tasks)
            run = request_run(task, priority=dice.choice([None, 9]))
            with suppress(Conflict):  # The run may have ended by now.
                match dice.randrange(4):
                    case 0:
                        control.stop(run.pk, by="ann", now=START)
                    case 1:
                        control.pause(run.pk, by="ann")
                        control.resume(run.pk, now=START)
                    case 2:
                        self.define(task.name, priority=dice.randrange(10))

    def operate_in_threes(self):
        try:
            together(*(partial(self.operate, seed) for seed in range(3)))
        finally:
            self.quiet.set()


@pytest.mark.parametrize("redis", ["with Redis", "without Redis"])
def test_in_a_crowd_no_limit_is_exceeded_and_every_run_ends(request, redis):
    if redis == "with Redis":
        request.getfixturevalue("redis_server")
    crowd = Crowd()
    workers = [partial(crowd.work, PaperNode(f"node-{n}")) for n in range(3)]
    together(crowd.operate_in_threes, *workers)
    assert Run.objects.count() == 60
    assert not QueueEntry.objects.exists()
    assert not Attempt.objects.open().exists()


@pytest.mark.parametrize(("quota", "fields"), [({"max_running": 1}, {}), ({}, {"locks": ["db"]})])
def test_two_claims_at_once_share_one_place_and_neither_waits(node, quota, fields):
    team("other"), team(**quota)
    set_capacity("db", 1)
    first, _ = one_run("a", **fields), one_run("b", **fields)
    rival = PaperNode("rival", now=START)
    with transaction.atomic():
        assert claimed(node) == [first]
        elsewhere = together(partial(one_run, "c", project="other"))
        assert together(partial(claimed, rival)) == [elsewhere]
    assert claimed(PaperNode("third", now=START)) == []


def test_a_claim_that_began_before_a_quota_was_set_is_counted(node, overlap):
    runs, rival = backlog("a", 3), PaperNode("rival", now=START)

    def limit_and_claim():
        team(max_running=1)
        return claimed(rival)

    assert overlap(partial(claimed, node, 1), limit_and_claim) == (runs[:1], [])


def test_a_claim_does_not_wait_for_a_change_to_the_project(node, project):
    run = one_run("a")
    with transaction.atomic():
        project.lock()
        assert together(partial(claimed, node)) == [[run]]


def test_claims_at_once_take_different_runs_of_one_line(node, overlap):
    team("other")
    runs, rival = backlog("a", 4), PaperNode("rival", now=START)
    assert overlap(partial(claimed, node, 2), partial(claimed, rival, 2)) == (runs[:2], runs[2:])


def test_no_claim_goes_by_a_capacity_that_is_being_lowered(node, overlap):
    set_capacity("db", 2)
    backlog("a", 2, locks=["db"])
    assert overlap(partial(set_capacity, "db", 0), partial(claimed, node)) == (None, [])
