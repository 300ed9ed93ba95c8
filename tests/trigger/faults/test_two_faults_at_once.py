"""Faults that are harmless alone, and that the chaos run brings together."""

import os

import pytest

from tests.support.domain import define, request_run
from tests.support.runs import await_output, await_state
from tests.support.waiting import wait_until

pytestmark = pytest.mark.mysql


def test_a_trigger_that_waits_for_the_database_still_sweeps_up_after_its_runner(cluster):
    to_database = cluster.proxy(os.environ["TICKWORK_DATABASE_URL"])
    cluster.monitor()
    cluster.trigger(TICKWORK_DATABASE_URL=to_database.url, TICKWORK_LEASE="2")
    run = request_run(define(command="setsid sh -c 'echo begun; sleep 300' & wait"))
    await_output(run, "begun")

    to_database.black_hole()
    wait_until(lambda: to_database.disturbances >= 2, "the heartbeat and the main loop to hang")
    cluster.runner("node-1").kill()

    await_state(run, "crashed")
    assert not cluster.task_processes()
