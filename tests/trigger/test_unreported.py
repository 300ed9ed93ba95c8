"""A busy node gathers results, but never at the cost of a run that waits for one."""

import os
import signal

import pytest

from tests.support.domain import PaperNode, define, fresh, request_run
from tests.support.runs import await_end, await_state, until_told
from tests.support.waiting import wait_until
from tickwork.core.clock import database_now
from tickwork.core.cluster import hold
from tickwork.core.models import Project
from tickwork.core.queueing import requests
from trigger import unreported
from trigger.runner.protocol import Ended


def ending(token="a"):
    return Ended(token=token, ending="exited", started_at=0, ended_at=0)


def test_results_wait_from_the_first_of_them():
    now = 10.0
    results = unreported.Unreported(lambda: now)
    results.add(ending("a"), unfollowed_at=now)
    now += 0.04
    results.add(ending("b"), unfollowed_at=now)
    assert results.patience == pytest.approx(unreported.LONGEST_WAIT - 0.04)


def test_a_good_batch_waits_no_longer():
    results = unreported.Unreported(lambda: 10.0)
    for number in range(unreported.GOOD_BATCH):
        assert results.patience
        results.add(ending(str(number)), unfollowed_at=10.0)
    assert (results.patience, results.are_awaited) == (0, False)


@pytest.mark.parametrize("sight", [{}, {"unfollowed_at": 9.0}])
def test_a_result_is_awaited_unless_its_claim_has_just_seen_otherwise(sight):
    results = unreported.Unreported(lambda: 10.0)
    results.add(ending("a"), **sight)
    results.add(ending("b"), unfollowed_at=10.0)
    assert (results.patience, results.are_awaited) == (0, True)
    results.clear()
    assert not results.are_awaited


def lone():
    request_run(define())


def uncapped():
    task = define(concurrency=None)
    request_run(task), request_run(task)


def with_a_line():
    task = define()
    request_run(task), request_run(task)


def with_a_dependant():
    request_run(define("next"), after=[request_run(define()).pk])


def among_projects():
    Project.objects.create(name="other")
    lone()


@pytest.mark.parametrize(
    ("arrange", "is_unfollowed"),
    [
        (lone, True),
        (uncapped, True),
        (with_a_line, False),
        (with_a_dependant, False),
        (among_projects, False),
        (lambda: request_run(define(retries=1)), False),
        (lambda: request_run(define(locks=["disk"])), False),
        (lambda: request_run(define(cpus=1)), False),
        (lambda: request_run(define(command=None, steps=[{"name": "a", "command": ":"}])), False),
    ],
)
def test_a_claim_sees_whether_anything_follows_an_attempt(project, arrange, is_unfollowed):
    node = PaperNode()
    arrange()
    node.open_parents()
    assert {attempt.is_unfollowed for attempt in node.claim()} == {is_unfollowed}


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
