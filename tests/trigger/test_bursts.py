"""A busy node stores each result before it fills that slot again."""

import os
import signal

import pytest

from tests.support.domain import define, fresh, request_run
from tests.support.runs import await_end, await_state, until_told
from tests.support.waiting import wait_until
from tickwork.core.db.clock import database_now
from tickwork.core.planning import hold
from tickwork.core.submitting import requests


@pytest.mark.parametrize("link", ["limit", "edge"])
def test_the_next_urgent_run_gets_the_slot_before_a_backlog(cluster, link):
    hold.hold(by="ana")
    cluster.trigger("node-1", "--slots=1")
    request_run(define("long", command=until_told(cluster), priority=0))
    urgent = define("urgent", priority=9, concurrency=1 if link == "limit" else None)
    runs = [request_run(urgent)]
    for _ in range(4):
        runs.append(request_run(urgent, after=[runs[-1].pk] if link == "edge" else []))

    hold.release(by="ana")

    assert await_end(runs[-1]).state == "succeeded"


def test_results_arrive_though_long_runs_take_every_slot_after_them(cluster):
    hold.hold(by="ana")
    cluster.trigger("node-1", "--slots=1")
    short = define("short", priority=9, concurrency=None)
    runs = [request_run(short) for _ in range(3)]
    long = define("long", command=until_told(cluster), concurrency=None)
    first, second = request_run(long), request_run(long)

    hold.release(by="ana")

    await_state(first, "running")
    assert [await_end(run).state for run in runs] == ["succeeded"] * 3
    assert fresh(second).state == "queued"


@pytest.mark.mysql
def test_a_burst_loses_and_doubles_nothing_when_its_trigger_is_killed_or_cut_off(cluster, project):
    proxy = cluster.proxy(os.environ["TICKWORK_DATABASE_URL"])
    task = define(command=f"echo $TICKWORK_RUN_ID >> {cluster.shared}/ids", concurrency=None)
    batch = {"runs": [{"task": task.name}] * 1000}
    runs, _ = requests.submit_batch(project, batch, by="ana", now=database_now())
    trigger = cluster.trigger(
        "node-1", "--slots=4", TICKWORK_DATABASE_URL=proxy.url, TICKWORK_LEASE="30"
    )

    def await_executions(count):
        wait_until(lambda: len(cluster.lines("ids")) >= count, f"{count} executions")

    await_executions(50)
    trigger.send(signal.SIGKILL)
    trigger.wait()
    trigger.start()
    for count in (300, 500, 700):
        await_executions(count)
        proxy.cut()
        proxy.heal()

    wait_until(lambda: not task.runs.unfinished().exists(), "every result")
    assert sorted(map(int, cluster.lines("ids"))) == [run.pk for run in runs]
    assert set(task.runs.values_list("state", "attempt_count")) == {("succeeded", 1)}
