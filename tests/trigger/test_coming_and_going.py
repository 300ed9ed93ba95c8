"""Draining, stopping, restarting and naming a trigger."""

import signal

import pytest

from tests.support.domain import define, fresh, request_run
from tests.support.runs import (
    await_beats,
    await_end,
    await_output,
    await_state,
    await_ticks,
    node,
    tell_to_end,
    ticking,
    until_told,
    whole_log,
)
from tests.support.waiting import wait_until
from tickwork.core.db.clock import database_now
from tickwork.core.gateway import nodes
from tickwork.core.planning import hold
from tickwork.core.runs import control

LONG_LEASE = {"TICKWORK_LEASE": "30"}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_drains_a_trigger(cluster, number):
    trigger = cluster.trigger()
    running = request_run(define("long", command=f"echo begun; {until_told(cluster)}; echo done"))
    await_output(running, "begun")

    trigger.send(number)
    wait_until(lambda: node().status == "draining", "the node to drain")
    latecomer = request_run(define("late"))
    await_beats(3)
    tell_to_end(cluster)

    assert trigger.wait() == 0
    assert (fresh(running).state, whole_log(running)) == ("succeeded", "begun\ndone\n")
    assert fresh(latecomer).state == "queued"
    assert (node().status, node().crashes) == ("stopped", 0)
    wait_until(lambda: not cluster.runners(), "the runner to exit")


def test_a_second_signal_cuts_the_runs_short_as_a_crash_would(cluster):
    trigger = cluster.trigger()
    run = request_run(define(command="trap '' TERM; echo begun; sleep 300", stop_grace=0.5))
    once = "trap 'exit 0' TERM; echo begun; [ $TICKWORK_ATTEMPT = 2 ] || sleep 300"
    retried = request_run(define("retried", command=once, retries=1, retry_delay=0))
    await_output(run, "begun")
    await_output(retried, "begun")

    trigger.send(signal.SIGTERM)
    trigger.await_line("Draining")
    trigger.send(signal.SIGTERM)

    assert trigger.wait() == 0
    assert (fresh(run).state, fresh(run).cause) == ("crashed", "shutdown")
    assert not cluster.task_processes()
    cluster.trigger()
    attempts = await_state(retried, "succeeded").attempts.order_by("number")
    assert [attempt.state for attempt in attempts] == ["crashed", "succeeded"]


def test_a_drain_that_takes_too_long_ends_as_with_a_second_signal(cluster):
    trigger = cluster.trigger(TICKWORK_DRAIN_SECONDS="1")
    run = request_run(define(command="trap 'echo tidied; exit 0' TERM; echo begun; sleep 300"))
    await_output(run, "begun")

    trigger.send(signal.SIGTERM)

    assert trigger.wait() == 0
    assert (fresh(run).state, fresh(run).cause) == ("crashed", "shutdown")
    await_output(run, "tidied")


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGKILL])
def test_a_trigger_that_restarts_within_its_lease_adopts_its_runs(cluster, number):
    cluster.monitor()
    trigger = cluster.trigger(**LONG_LEASE)
    count = f"n=$((n + 1)); echo $n; echo $n >> {cluster.shared}/ticks"
    counting = request_run(define("counting", command=until_told(cluster, count), retries=1))
    wait_for_go = f"echo begun; until [ -e {cluster.shared}/go ]; do sleep 0.1; done; exit 7"
    ending = request_run(define("ending", command=wait_for_go))
    doomed = request_run(define("doomed", command="echo begun; sleep 300"))
    await_output(ending, "begun")
    await_output(doomed, "begun")

    trigger.send(number)
    assert trigger.wait() == (0 if number == signal.SIGUSR1 else -number)
    (cluster.shared / "go").touch()
    control.stop(doomed.pk, by="ada", now=database_now())
    await_ticks(cluster, 5)
    trigger.start()

    assert await_end(ending).attempts.get().exit_code == 7
    await_state(doomed, "stopped")
    tell_to_end(cluster)
    assert await_state(counting, "succeeded").attempt_count == 1
    assert whole_log(counting).splitlines() == cluster.lines("ticks")
    assert node().crashes == 0


def test_a_result_outlives_both_the_trigger_and_its_runner(cluster):
    trigger = cluster.trigger()
    run = request_run(define(command=f"echo begun; {until_told(cluster)}; echo done"))
    await_output(run, "begun")

    trigger.kill()
    tell_to_end(cluster)
    wait_until(lambda: not cluster.runners(), "the runner to give up")
    trigger.start()

    assert await_end(run).state == "succeeded"
    assert whole_log(run) == "begun\ndone\n"


@pytest.mark.parametrize(
    ("switch_off", "switch_on"),
    [
        (lambda: nodes.set_drained("node-1", True), lambda: nodes.set_drained("node-1", False)),
        (lambda: hold.hold(by="ada"), lambda: hold.release(by="ada")),
    ],
    ids=["drain", "hold"],
)
def test_an_operator_keeps_new_runs_from_starting(cluster, switch_off, switch_on):
    cluster.trigger()
    request_run(define("long", command=ticking(cluster)))
    await_ticks(cluster, 1)

    switch_off()
    task = define(every=1, max_runs=2, overlap="queue")
    wait_until(lambda: task.runs.count() == 2, "the due times to be recorded")
    await_ticks(cluster, 10)
    assert task.runs.filter(state="queued").count() == 2
    switch_on()

    wait_until(lambda: task.runs.filter(state="succeeded").count() == 2, "the runs")


@pytest.mark.mysql
@pytest.mark.parametrize("machine", ["home", "elsewhere"])
def test_a_second_trigger_of_one_name_is_refused(cluster, tmp_path, machine):
    cluster.trigger()
    run = request_run(define(command=ticking(cluster)))
    await_ticks(cluster, 1)
    home = {} if machine == "home" else {"TICKWORK_HOME": str(tmp_path / machine)}

    second = cluster.trigger(joined=False, **home)

    assert second.wait() == 1
    assert " named node-1 is running already" in second.output.partition("Error: ")[2]
    tell_to_end(cluster)
    assert await_state(run, "succeeded").attempt_count == 1


@pytest.mark.mysql
def test_a_new_machine_takes_over_a_dead_triggers_name_once_its_tasks_are_gone(cluster, tmp_path):
    first = cluster.trigger()
    run = request_run(define(command=ticking(cluster), retries=1, retry_delay=0))
    await_ticks(cluster, 1)
    first.kill()

    second = cluster.trigger(TICKWORK_HOME=str(tmp_path / "elsewhere"))

    wait_until(lambda: "2" in cluster.lines("ticks"), "the second attempt")
    tell_to_end(cluster)
    await_state(run, "succeeded")
    assert cluster.lines("ticks") == sorted(cluster.lines("ticks"))
    second.send(signal.SIGTERM)
    assert second.wait() == 0
