"""A trigger or its runner is killed, stopped or cut off."""

import os
import signal

import pytest

from tests.support.domain import define, fresh, request_run
from tests.support.runs import (
    await_output,
    await_state,
    await_ticks,
    is_frozen,
    node,
    tell_to_end,
    ticking,
    whole_log,
)
from tests.support.waiting import wait_until
from tickwork.core.models import Event, Node


def await_second_attempt(cluster):
    wait_until(lambda: "2" in cluster.lines("ticks"), "the second attempt")


def assert_attempts_never_overlapped(cluster):
    assert cluster.lines("ticks") == sorted(cluster.lines("ticks"))


def retried_run(cluster):
    run = request_run(define(command=f"echo begun; {ticking(cluster)}", retries=1, retry_delay=0))
    await_ticks(cluster, 1)
    return run


def test_a_killed_triggers_runs_crash_once_their_processes_are_gone(cluster, redis_server):
    cluster.monitor()
    cluster.monitor()
    trigger = cluster.trigger()
    task = define(command="setsid sleep 300 & echo begun; sleep 300")
    run, next_in_line = request_run(task), request_run(task)
    await_output(run, "begun")
    cluster.trigger("node-2")

    trigger.kill()

    assert await_state(run, "crashed").cause == "node_lost"
    assert not cluster.task_processes(run)
    await_output(next_in_line, "begun")
    assert (node().state, node().crashes) == ("crashed", 1)
    assert Event.objects.filter(kind="node_crashed").count() == 1


def test_a_killed_triggers_run_is_retried_elsewhere(cluster):
    cluster.monitor()
    trigger = cluster.trigger()
    run = retried_run(cluster)
    cluster.trigger("node-2")

    trigger.kill()

    await_second_attempt(cluster)
    tell_to_end(cluster)
    await_state(run, "succeeded")
    assert_attempts_never_overlapped(cluster)
    attempts = run.attempts.order_by("number").values_list("node__name", "state")
    assert list(attempts) == [("node-1", "crashed"), ("node-2", "succeeded")]


@pytest.mark.mysql  # On SQLite a stopped process may hold the one write lock.
def test_a_trigger_stopped_past_its_lease_does_no_harm_when_it_goes_on(cluster, redis_server):
    cluster.monitor()
    trigger = cluster.trigger()
    run = retried_run(cluster)
    cluster.trigger("node-2")

    trigger.send(signal.SIGSTOP)
    await_second_attempt(cluster)
    trigger.send(signal.SIGCONT)

    trigger.await_line("has joined", times=2)
    assert "lost its lease" in run.attempts.get(number=1).late_result
    assert whole_log(run, 1).startswith("begun\n")
    await_ticks(cluster, 5)
    assert (fresh(run).state, run.attempts.get(number=2).state) == ("running", "running")
    assert_attempts_never_overlapped(cluster)
    assert cluster.task_processes(attempt=2)
    assert not cluster.task_processes(attempt=1)


@pytest.mark.mysql
def test_tasks_thaw_if_their_node_is_back_before_it_is_declared_crashed(cluster):
    trigger = cluster.trigger()
    run = retried_run(cluster)

    trigger.send(signal.SIGSTOP)
    wait_until(lambda: is_frozen(cluster), "the lease to run out")
    trigger.send(signal.SIGCONT)

    await_ticks(cluster, 3)
    tell_to_end(cluster)
    assert await_state(run, "succeeded").attempt_count == 1


@pytest.mark.mysql
def test_a_crashed_node_that_reaches_only_redis_stays_frozen(cluster, redis_server):
    to_database = cluster.proxy(os.environ["TICKWORK_DATABASE_URL"])
    to_redis = cluster.proxy(redis_server.url)
    cluster.monitor()
    trigger = cluster.trigger(
        TICKWORK_DATABASE_URL=to_database.url, TICKWORK_REDIS_URL=to_redis.url
    )
    retried_run(cluster)
    cluster.trigger("node-2")

    to_database.cut()
    to_redis.cut()
    await_second_attempt(cluster)
    to_redis.heal()

    trigger.await_line("Redis answers again")
    await_ticks(cluster, 20)
    assert_attempts_never_overlapped(cluster)
    to_database.heal()
    trigger.await_line("has joined", times=2)
    await_ticks(cluster, 5)
    assert_attempts_never_overlapped(cluster)


@pytest.mark.mysql
def test_a_late_success_cancels_a_retry_that_has_not_started(cluster):
    to_database = cluster.proxy(os.environ["TICKWORK_DATABASE_URL"])
    cluster.monitor()
    cluster.trigger(TICKWORK_DATABASE_URL=to_database.url)
    run = request_run(define(command=f"{ticking(cluster)}; echo done", retries=1, retry_delay="1h"))
    await_ticks(cluster, 1)

    to_database.cut()
    tell_to_end(cluster)
    await_state(run, "queued")
    to_database.heal()

    assert await_state(run, "succeeded").attempts.get().late_result.startswith("succeeded")
    assert whole_log(run) == "done\n"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_no_process_is_left_when_a_lost_runners_run_crashes(cluster, number):
    cluster.trigger()
    run = request_run(define(command="echo begun; timeout 300 sleep 300; true"))
    await_output(run, "begun")
    wait_until(lambda: len(cluster.task_processes()) == 3, "the shell, timeout and sleep")

    cluster.runner("node-1").send_signal(number)

    assert await_state(run, "crashed").cause == "node_lost"
    assert not cluster.task_processes()
    assert whole_log(run) == "begun\n"
    await_state(request_run(define("next")), "succeeded")


def test_the_next_start_sweeps_up_after_a_trigger_and_its_runner(cluster):
    trigger = cluster.trigger()
    run = request_run(define(command="setsid sleep 300 & echo begun; wait"))
    await_output(run, "begun")

    trigger.kill()
    cluster.runner("node-1").kill()
    trigger.start()

    await_state(run, "crashed")
    assert not cluster.task_processes()
    wait_until(Node.objects.filter(state="alive", crashes=1).exists, "the node to be back")
