from functools import partial

import pytest

from tests.support.domain import fresh
from tests.tickwork.core.support import (
    DAY,
    START,
    at,
    claimed,
    crash,
    define,
    outcome,
    reason,
    report,
    request_run,
    start,
)
from tickwork.common.errors import Conflict, NotFound
from tickwork.core import queue
from tickwork.core.models import QueueEntry, Run
from tickwork.core.runs import control

pytestmark = pytest.mark.usefixtures("project")

pause = partial(control.pause, by="ann")
resume = partial(control.resume, now=START)
stop = partial(control.stop, by="ann", now=START)


def test_a_paused_queued_run_lets_the_next_go_and_gets_its_place_back(node):
    task = define(pause_mode="never")
    first, second, _ = (request_run(task) for _ in range(3))
    pause(first.pk)
    assert (fresh(first).state, reason(first)) == ("paused", "paused by ann")
    [attempt] = node.claim(now=START)
    assert attempt.run == second
    resume(first.pk)
    resume(first.pk)
    assert claimed(node) == []
    node.finish(attempt, now=at(1))
    assert claimed(node) == [first]


def test_a_running_run_is_paused_only_once_its_node_says_so(node):
    task = define()
    attempt = start(node, task)
    run = attempt.run
    request_run(task)

    pause(run.pk)
    control.pause(run.pk, by="bob")
    assert (fresh(run).state, reason(run)) == ("running", "pause requested")
    report(attempt, paused=True)
    assert (fresh(run).state, reason(run)) == ("paused", "paused by ann")
    assert claimed(node) == []

    resume(run.pk)
    assert (fresh(run).state, reason(run)) == ("paused", "resume requested")
    assert not QueueEntry.objects.filter(run=run).exists()
    report(attempt, paused=False)
    assert (fresh(run).state, reason(run)) == ("running", "")


def test_a_running_run_whose_task_never_pauses_refuses(node):
    run = start(node, define(pause_mode="never")).run
    with pytest.raises(Conflict, match="never"):
        pause(run.pk)
    assert fresh(run).wanted == "running"


def test_a_pause_outlasts_a_failed_attempt_and_the_delay_outlasts_the_pause(node):
    attempt = start(node, define(retries=1, retry_delay=60))
    pause(attempt.run_id)
    node.finish(attempt, exit_code=1, now=START)
    assert (fresh(attempt.run).state, reason(attempt.run)) == ("paused", "paused by ann")
    assert not QueueEntry.objects.exists()
    resume(attempt.run_id)
    assert claimed(node) == []
    queue.release_delayed(at(60))
    assert claimed(node) == [attempt.run]


@pytest.mark.parametrize("kind", ["ready", "parked", "delayed", "paused", "between attempts"])
def test_stop_ends_a_run_that_is_not_executing_at_once(node, kind):
    task = define(retries=5)
    ahead = [request_run(task)] if kind == "parked" else []
    run = request_run(task, not_before=at(60) if kind == "delayed" else None)
    if kind == "paused":
        pause(run.pk)
    if kind == "between attempts":
        node.finish(node.claim(now=START)[0], exit_code=1, now=START)
    behind = request_run(task)

    stop(run.pk)
    control.stop(run.pk, by="bob", now=at(1))

    assert outcome(run) == ("stopped", "requested")
    assert (reason(run), fresh(run).finished_at) == ("stopped by ann", START)
    queue.release_delayed(at(DAY))
    assert claimed(node) == (ahead or [behind])
    assert not QueueEntry.objects.filter(run=run).exists()


@pytest.mark.parametrize("paused", [False, True])
def test_a_run_being_stopped_holds_its_limit_until_its_node_reports(node, paused):
    task = define()
    attempt = start(node, task)
    following = request_run(task)
    if paused:
        pause(attempt.run_id)
        report(attempt, paused=True)
    stop(attempt.run_id)
    assert reason(attempt.run) == "stop requested (stopped by ann)"
    assert claimed(node) == []
    for steer in (pause, resume):
        with pytest.raises(Conflict, match="being stopped"):
            steer(attempt.run_id)
    node.finish(attempt, ending="stopped", now=at(1))
    assert outcome(attempt.run) == ("stopped", "requested")
    assert claimed(node) == [following]


@pytest.mark.parametrize("ending", ["stopped", "timeout", "crash"])
def test_a_stopped_run_with_retries_left_gets_no_further_attempt(node, ending):
    attempt = start(node, define(retries=5, retry_delay=0))
    stop(attempt.run_id)
    if ending == "crash":
        crash(node)
    else:
        node.finish(attempt, ending=ending, now=at(1))
    assert outcome(attempt.run) == ("stopped", "requested")
    assert not QueueEntry.objects.exists()


def test_a_run_that_succeeds_before_the_stop_reaches_it_has_succeeded(node):
    attempt = start(node, define())
    stop(attempt.run_id)
    node.finish(attempt, now=at(1))
    assert outcome(attempt.run) == ("succeeded", "exit_code")


@pytest.mark.parametrize("state", ["succeeded", "failed", "crashed", "skipped", "missed"])
def test_a_finished_run_cannot_be_steered(state):
    run = Run.of(define(), state=state, due_at=START, finished_at=START)
    run.save()
    for steer in (pause, resume, stop):
        with pytest.raises(Conflict, match=state):
            steer(run.pk)


def test_an_unknown_run_is_not_found():
    for run_id in (0, -1, 10**12, 2**64):
        for steer in (pause, resume, stop):
            with pytest.raises(NotFound):
                steer(run_id)
