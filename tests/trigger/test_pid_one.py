"""A role as PID 1 of a new PID namespace, as in a container."""

import os
import signal

import psutil

from tests.support.domain import define, request_run
from tests.support.runs import await_end, await_output, await_state
from tests.support.servers import HOST, free_port
from tests.support.waiting import wait_until

AS_PID_ONE = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
if os.geteuid():
    AS_PID_ONE.append("--map-current-user")


def test_exit_codes_are_right_and_no_zombies_gather(cluster):
    role = cluster.trigger(wrapper=AS_PID_ONE)
    [trigger] = psutil.Process(role.process.pid).children()

    def has_no_zombies():
        try:
            return all(p.status() != "zombie" for p in trigger.children(recursive=True))
        except psutil.NoSuchProcess:
            return False

    task = define(command="(sleep 0.1 &); setsid sleep 300 & exit 7", concurrency=None)
    runs = [request_run(task) for _ in range(10)]
    assert {await_end(run).attempts.get().exit_code for run in runs} == {7}
    orphaned = request_run(define("orphaned", command="setsid sleep 300 & echo begun; wait"))
    await_output(orphaned, "begun")
    cluster.runner("node-1").kill()
    await_state(orphaned, "crashed")
    wait_until(has_no_zombies, "the orphans to be reaped")

    trigger.send_signal(signal.SIGTERM)
    assert role.wait() == 0


def test_it_can_be_stopped_before_it_has_started(cluster):
    settings = {
        "TICKWORK_DATABASE_URL": f"mysql://ada:hunter2@{HOST}:{free_port()}/jobs",
        "TICKWORK_SECRET_KEY": "k" * 50,
    }
    role = cluster.start("monitor", wrapper=AS_PID_ONE, **settings)
    role.await_line("Starting must wait")

    [monitor] = psutil.Process(role.process.pid).children()
    monitor.send_signal(signal.SIGTERM)

    assert role.wait() == 128 + signal.SIGTERM
