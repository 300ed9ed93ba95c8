"""Real claims on a clock that the test moves."""

import heapq
import random
from collections import Counter

import pytest

from tests.support.domain import PaperNode
from tests.tickwork.core.support import START, at, claimed, define, request_run
from tests.tickwork.core.teams import backlog, one_run, team
from tickwork.core.claiming.fair_share import Shares, SlotUsage

pytestmark = pytest.mark.usefixtures("project")


def slot_time(node, slots, lengths, start, end):
    """Keep the node full; return the seconds that each task's runs had from `start` to `end`."""
    now, running, used = start, [], Counter()
    while now < end:
        for attempt in node.claim(slots - len(running), now=at(now)):
            length = lengths[name := attempt.run.definition.task_name]
            used[name] += min(length, end - now)
            heapq.heappush(running, (now + length, attempt.pk, attempt))
        now, _, attempt = heapq.heappop(running)
        node.finish(attempt, now=at(now))
    for _, _, attempt in running:
        node.finish(attempt, now=at(now))
    return used


def test_a_single_run_takes_the_next_free_slot_whatever_its_priority(node):
    team("busy", weight=100)
    backlog("flood", 200, project="busy", priority=9)
    running = node.claim(2, now=START)
    for second in (10, 20):
        single = one_run("single", priority=0)
        node.finish(running.pop(), now=at(second))
        [attempt] = node.claim(1, now=at(second))
        assert attempt.run == single
        node.finish(attempt, now=at(second))
        running += node.claim(1, now=at(second))


def test_a_single_run_is_the_first_of_a_batch(node):
    team("busy")
    backlog("flood", 20, project="busy", priority=9)
    claimed(node, 2)
    single = one_run("single", priority=0)
    assert claimed(node, 4)[0] == single


def test_a_projects_workflow_is_opened_before_anothers_backlog(node):
    team("busy")
    flow = {"command": None, "steps": [{"name": "s", "command": "true"}]}
    backlog("flood", 5, project="busy", **flow)
    single = one_run("single", **flow)
    assert single in [attempt.run for attempt in node.open_parents(2, now=START)]


def test_priority_orders_the_runs_within_a_project(node):
    team("other")
    task = define(concurrency=None)
    low, high = request_run(task, priority=1), request_run(task, priority=8)
    assert claimed(node, 1) + claimed(node, 1) == [high, low]


@pytest.mark.parametrize(
    ("slots", "fields"), [(1, {}), (1, {"concurrency": 1}), (4, {}), (8, {"cpus": 8})]
)
def test_weights_share_out_slot_time_and_not_starts(slots, fields):
    node = PaperNode(slots=slots, now=START)
    team("a", weight=3), team("b")
    backlog("a", 60, project="a", **fields), backlog("b", 60, project="b", **fields)
    end = 60 if slots == 4 else 240
    used = slot_time(node, slots, {"a": 7, "b": 2}, 0, end)
    assert used["a"] / used["b"] == pytest.approx(3, rel=0.1)


def test_time_that_a_project_did_not_want_is_not_saved_up(node):
    team("a"), team("b")
    backlog("a", 60, project="a")
    one_run("b", project="b")
    slot_time(node, 1, {"a": 100, "b": 1}, 0, 1000)
    backlog("b", 20, project="b")
    used = slot_time(node, 1, {"a": 1, "b": 1}, 1001, 1021)
    assert abs(used["a"] - used["b"]) <= 2


@pytest.mark.parametrize("slots", [1, 2, 3, 16])
@pytest.mark.parametrize("means", [(1, 1), (10, 1), (1, 10)])
def test_the_clocks_alone_over_many_runs_of_uneven_length(slots, means):
    draw, shares, weights = random.Random(slots), Shares(), {0: 3, 1: 1}
    now, running, ended, used = 0.0, [], [], Counter()
    for serial in range(1500):
        stays = [SlotUsage(pk, project, at(start), None) for _, pk, project, start in running]
        shares.begin(weights, stays + ended, at(now))
        project = shares.first_of(weights)
        shares.give(project)
        shares.end(weights)
        heapq.heappush(running, (now + draw.expovariate(1 / means[project]), serial, project, now))
        if len(running) == slots:
            now, pk, project, start = heapq.heappop(running)
            ended = [SlotUsage(pk, project, at(start), at(now))]
            used[project] += now - start
    for _, _, project, start in running:
        used[project] += now - start
    assert used[0] / used[1] == pytest.approx(3, rel=0.1)
