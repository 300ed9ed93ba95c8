import os
import signal

import pytest

from tests.support.domain import define, fresh, request_run
from tests.support.waiting import wait_until

pytestmark = pytest.mark.mysql


def test_roles_wait_for_the_database_and_a_trigger_keeps_its_runner_meanwhile(cluster):
    proxy = cluster.proxy(os.environ["TICKWORK_DATABASE_URL"])
    trigger = cluster.trigger(TICKWORK_DATABASE_URL=proxy.url, TICKWORK_LEASE="60")
    go = cluster.shared / "go"
    run = request_run(define(command=f"until [ -e {go} ]; do sleep 0.05; done"))
    wait_until(lambda: cluster.task_processes(run), "the task to start")
    trigger.send(signal.SIGUSR1)
    trigger.wait()

    proxy.cut()
    trigger.start()
    monitor = cluster.start("monitor", TICKWORK_DATABASE_URL=proxy.url)
    for role in (trigger, monitor):
        role.await_line("Starting must wait. Cannot use the database")
    proxy.heal()

    monitor.await_line("is watching")
    trigger.await_line("adopts 1 run")
    go.touch()
    wait_until(lambda: fresh(run).state == "succeeded", "the run to succeed")


def test_a_wrong_password_is_not_waited_for(cluster):
    wrong = os.environ["TICKWORK_DATABASE_URL"].replace("@", "x@")
    trigger = cluster.trigger(joined=False, TICKWORK_DATABASE_URL=wrong)
    assert trigger.wait() == 1
    assert "Access denied" in trigger.output
    assert "must wait" not in trigger.output
