"""CPUs and memory on nodes, and a project's quotas of them."""

import pytest

from tests.support.domain import PaperNode
from tests.tickwork.core.support import START, claimed, define, reason, request_run
from tests.tickwork.core.teams import GIB, backlog, one_run, team
from tickwork.common.errors import Invalid
from tickwork.core.models import Event
from tickwork.core.monitoring import repair
from tickwork.core.sql import batch, lanes
from tickwork.core.sql import queue as queue_sql
from tickwork.spec.task import read_task
from tickwork.spec.values import write_size

pytestmark = pytest.mark.usefixtures("project")


@pytest.mark.parametrize(
    ("given", "size"),
    [("512MiB", GIB // 2), ("1.5 gib", GIB * 3 // 2), ("2GB", 2 * 10**9), (GIB + 1, GIB + 1)],
)
def test_memory_is_stored_as_bytes(given, size):
    for written in (given, write_size(size)):
        assert read_task({"name": "a", "command": "x", "memory": written})[0].memory == size


@pytest.mark.parametrize(
    "fields",
    [
        *({"memory": bad} for bad in (512, "512M", "1Gbit", "-1GiB", True, "9999TiB", "")),
        *({"cpus": bad} for bad in (0, -1, "many", True, float("nan"), 1e9)),
        *({"locks": bad} for bad in (["a b"], ["a", "a"], "db", list("abcdefghijklmnopq"))),
    ],
)
def test_a_bad_demand_is_refused_by_its_field(fields):
    with pytest.raises(Invalid) as refusal:
        read_task({"name": "a", "command": "x", **fields})
    assert refusal.value.problems.keys() == fields.keys()


@pytest.mark.parametrize(
    ("fields", "fitting", "words"),
    [({"cpus": 0.1}, 10, "0.1 CPUs"), ({"memory": "3GiB"}, 2, "3GiB of memory")],
)
def test_a_node_takes_as_many_as_fit(fields, fitting, words):
    node = PaperNode(cpus=1, slots=32, now=START)
    runs, plain = backlog("a", 12, **fields), one_run("plain")
    running = node.claim(32, now=START)
    assert [attempt.run for attempt in running] == [*runs[:fitting], plain]
    assert reason(runs[-1]) == f"waiting for {words} to be free in group default"
    node.finish(running[0], now=START)
    assert claimed(node) == [runs[fitting]]


def test_a_run_that_fits_no_node_says_so_and_blocks_nothing(node):
    huge, small = one_run("huge", cpus=2, memory="64GiB"), one_run("small", cpus=8)
    assert claimed(node) == [small]
    assert reason(huge) == "no live node in group default offers 64GiB of memory"
    repair.note_missing_nodes(START)
    assert "offers 64GiB" in Event.objects.get().message
    assert claimed(PaperNode("large", memory=64 * GIB)) == [huge]


@pytest.mark.parametrize("owner", ["default", "other"])
def test_a_large_run_is_not_starved_by_a_stream_of_small_ones(owner):
    team("other")
    node = PaperNode(cpus=4, now=START)
    backlog("small", 4, cpus=1)
    running = node.claim(now=START)
    large = one_run("large", cpus=4, project=owner)
    stream = backlog("small", 20, cpus=1)
    for attempt in running:
        # Its project's other runs keep that project from falling behind in its share.
        plain = one_run("plain", project=owner)
        assert claimed(node, 1) == [plain]
        assert claimed(node) == []
        node.finish(attempt, now=START)
        if attempt == running[0]:
            assert reason(stream[0]) == "waiting behind a larger run for room in group default"
    assert claimed(node) == [large]


def test_steps_inherit_a_workflows_resources_and_it_reserves_none_itself(node):
    steps = [{"name": name, "command": "true"} for name in "abc"]
    request_run(define(command=None, steps=steps, cpus=4))
    team(max_running=2, max_cpus=8)
    [parent] = node.open_parents(now=START)
    assert (parent.millicpus, [a.millicpus for a in node.claim(now=START)]) == (0, [4000, 4000])


def test_a_broadcast_leaves_out_the_nodes_that_are_too_small(node):
    PaperNode("small", cpus=1, now=START)
    run = one_run("all", broadcast=True, cpus=2)
    node.open_parents(now=START)
    assert [shard.step for shard in run.children.all()] == ["node-1"]


@pytest.mark.parametrize(
    ("quota", "words"),
    [
        ({"max_running": 2}, "the project's quota of 2 running runs"),
        ({"max_cpus": 2.5}, "1 CPU to be free in the project's quota"),
        ({"max_memory": 2 * GIB}, "1GiB of memory to be free in the project's quota"),
    ],
)
def test_a_quota_holds_across_nodes_until_it_is_lifted(node, quota, words):
    other = PaperNode("other", now=START)
    runs = backlog("a", 5, cpus=1, memory="1GiB")
    team(**quota)
    [first] = node.claim(1, now=START)
    assert (claimed(other), claimed(node)) == ([runs[1]], [])
    assert reason(runs[2]) == f"waiting for {words}"
    node.finish(first, now=START)
    assert claimed(other) == [runs[2]]
    team(**dict.fromkeys(quota))
    assert claimed(node) == runs[3:]


@pytest.mark.parametrize(
    ("quota", "at_once", "share"),
    [
        ({"max_cpus": 1, "max_memory": GIB // 16}, 1, "1 CPU and 64MiB of memory"),
        ({"max_cpus": 0.5}, 1, "0.5 CPUs"),
        ({"max_cpus": 3, "max_memory": 6 * GIB}, 3, "1 CPU and 2GiB of memory"),
        ({"max_memory": 400 * GIB}, 4, "100GiB of memory"),
        ({"max_memory": GIB // 2, "max_running": 100}, 2, "256MiB of memory"),
    ],
)
def test_a_run_that_declares_nothing_takes_a_share_of_the_quota(node, quota, at_once, share):
    team(**quota)
    task = define(concurrency=None)
    runs = [request_run(task) for _ in range(5)]
    assert claimed(node) == runs[:at_once]
    assert reason(runs[-1]).startswith(f"waiting for {share} to be free in the project's quota (")


def test_a_quota_of_nothing_binds_a_run_that_declares_nothing(node):
    team(max_memory=0)
    run = request_run(define())
    assert (claimed(node), reason(run)) == ([], "the project's quota allows no memory")


def test_a_run_larger_than_the_quota_says_so_and_blocks_nothing(node):
    team(max_cpus=2)
    large, small = one_run("large", cpus=3), one_run("small", cpus=2)
    assert claimed(node) == [small]
    assert reason(large) == "it needs 3 CPUs, which is more than the project's whole quota"
    team(max_running=0)
    assert reason(large) == "the project's quota allows no running runs"


def test_a_large_run_is_not_starved_of_the_quota(node):
    team(max_cpus=2)
    one_run("small", cpus=1)
    [attempt] = node.claim(now=START)
    large, small = one_run("large", cpus=2), one_run("small", cpus=1)
    assert claimed(node) == []
    assert reason(small) == f"waiting behind run {large.pk} for the project's quota"
    node.finish(attempt, now=START)
    assert claimed(node) == [large]


@pytest.mark.parametrize(
    ("quota", "fields"),
    [({"max_running": 1}, {}), ({"max_cpus": 1}, {"cpus": 1}), ({}, {"locks": ["db"]})],
)
def test_a_long_line_that_must_wait_is_not_read(node, monkeypatch, quota, fields):
    team("busy", **quota)
    backlog("long", 1000, project="busy", priority=9, **fields)
    assert len(claimed(node)) == 1
    expected = {one_run("single")}
    if not quota:
        expected.add(one_run("behind", project="busy", priority=0))
    rows, read = [], batch.fetch
    monkeypatch.setattr(batch, "fetch", lambda *q: rows.extend(got := read(*q)) or got)
    assert set(claimed(node)) == expected
    assert len(rows) < 150


def test_runs_in_many_lanes_behind_a_long_one_start_in_order(node):
    backlog("long", 100, locks=["db"])
    claimed(node)
    runs = [run for n in range(12) for run in backlog(f"t{n}", 5, cpus=0.01 * (n + 1))]
    assert claimed(node, 7) + claimed(node, 100) == runs


def test_many_lanes_are_not_all_read_to_find_a_run_near_the_front(node, monkeypatch):
    lines = [backlog(f"t{n}", 35, locks=[f"customer-{n}"]) for n in range(25)]
    assert claimed(node, 1) == lines[0][:1]
    pages, read = [], queue_sql.by_lane
    monkeypatch.setattr(queue_sql, "by_lane", lambda *args: pages.append(args) or read(*args))
    assert claimed(node, 1) == lines[1][:1]
    assert sum(first < lanes.STEP_WITH_LOCKS for _, _, (first, _), *_ in pages) <= 4
