import pytest

from tests.support.domain import PaperNode, fresh
from tests.tickwork.core.support import START, at, claimed, crash, define, reason, request_run
from tests.tickwork.core.teams import backlog, one_run, set_capacity, team
from tickwork.common.errors import Invalid
from tickwork.core.definitions import tasks
from tickwork.core.models import QueueEntry, Run
from tickwork.core.monitoring import repair
from tickwork.core.projects import locks
from tickwork.core.runs import control
from tickwork.core.submitting import requests

pytestmark = pytest.mark.usefixtures("project")


def workflow(name, *steps, **fields):
    steps = [{"name": f"s{n}", **step} for n, step in enumerate(steps)]
    return define(name, command=None, steps=steps, **fields)


def needing(*names):
    return {"command": "true", "locks": list(names)}


def test_tasks_that_name_a_lock_take_turns_by_priority_then_due_time(node):
    first, second = one_run("a", locks=["db"]), one_run("b", locks=["db"])
    [attempt] = node.claim(now=START)
    assert attempt.run == first
    assert reason(second) == "waiting for the lock db: held by 1 run, and its capacity is 1"
    urgent, other = one_run("c", locks=["db"], priority=9), one_run("d", locks=["DB"])
    assert claimed(node) == [other]
    node.finish(attempt, now=START)
    assert claimed(node) == [urgent]


def test_another_projects_lock_of_the_same_name_is_another_lock(node):
    team("other")
    runs = {one_run("a", locks=["db"]), one_run("a", locks=["db"], project="other")}
    assert set(claimed(node)) == runs


def test_a_capacity_can_be_raised_lowered_and_forgotten(node, project):
    runs = backlog("a", 6, locks=["db"])
    set_capacity("db", 0)
    assert claimed(node) == []
    assert reason(runs[0]) == "waiting for the lock db: its capacity is 0"
    set_capacity("db", 3)
    holding = node.claim(now=START)
    assert [attempt.run for attempt in holding] == runs[:3]
    locks.delete(project, "db")
    for attempt in holding:
        assert claimed(node) == []
        node.finish(attempt, now=START)
    assert claimed(node) == [runs[3]]


def test_a_run_that_needs_two_locks_is_not_starved_by_runs_that_need_one(node):
    one_run("a", locks=["a"]), one_run("b", locks=["b"])
    on_a, on_b = node.claim(now=START)
    both = one_run("both", locks=["b", "a"])
    later = [one_run("a", locks=["a"]), one_run("b", locks=["b"])]
    node.finish(on_a, now=START)
    assert claimed(node) == []
    assert reason(later[0]) == f"waiting for the lock a: run {both.pk} is ahead in its line"
    node.finish(on_b, now=START)
    [attempt] = node.claim(now=START)
    assert attempt.run == both
    node.finish(attempt, now=START)
    assert claimed(node) == later


def test_the_order_of_a_lock_holds_across_groups(node):
    other = PaperNode("other", groups=["db"], now=START)
    first, _ = one_run("a", locks=["db"], group="db"), one_run("b", locks=["db"])
    assert claimed(node) == []
    assert claimed(other) == [first]


@pytest.mark.parametrize("obstacle", [{"group": "empty"}, {"cpus": 9}, {"user": "nobody-has"}])
def test_a_run_that_no_node_would_take_keeps_no_lock(node, obstacle):
    one_run("stuck", locks=["db"], **obstacle)
    run = one_run("next", locks=["db"])
    assert reason(run) == "about to start"
    assert claimed(node) == [run]


def test_a_lock_is_free_after_a_crash_between_attempts_and_past_a_paused_run(node):
    retried = one_run("a", locks=["db"], retries=1, retry_delay=60)
    paused, last = one_run("b", locks=["db"]), one_run("c", locks=["db"])
    assert claimed(node) == [retried]
    control.pause(paused.pk, by="tester")
    crash(node)
    assert claimed(PaperNode("other", now=START)) == [last]


def test_an_edit_passes_on_to_unstarted_runs_but_a_holder_keeps_what_it_took(node):
    runs = backlog("a", 3, locks=["old"])
    one_run("b", locks=["old"])
    assert claimed(node) == runs[:1]
    define("a", locks=["new"], concurrency=None)
    assert claimed(node) == runs[1:2]


def test_repair_puts_a_stray_run_back_in_its_locks_line(node):
    runs = backlog("a", 2, locks=["db"])
    QueueEntry.objects.all().delete()
    repair.StuckRuns().free(START)
    assert claimed(node) == runs[:1]


def test_a_broadcast_with_a_lock_goes_over_its_nodes_one_at_a_time(node):
    other = PaperNode("node-2", now=START)
    one_run("roll", broadcast=True, locks=["deploy"])
    node.open_parents(now=START)
    [attempt] = node.claim(now=START)
    assert claimed(other) == []
    node.finish(attempt, now=START)
    assert [run.step for run in claimed(other)] == ["node-2"]


def test_a_workflow_holds_its_lock_until_its_last_step_ends(node):
    flow = request_run(workflow("flow", needing(), locks=["db"]))
    rival = one_run("rival", locks=["db"])
    assert claimed(node) == []
    node.open_parents(now=START)
    [step] = node.claim(now=START)
    assert step.run.parent == flow
    node.finish(step, now=START)
    assert claimed(node) == [rival]


def test_a_run_that_waits_for_a_workflow_keeps_no_lock_from_its_steps(node):
    define("called", locks=["b"])
    request_run(workflow("flow", {"task": "called"}, locks=["a"]), now=at(5))
    node.open_parents(now=START)
    both = one_run("both", locks=["a", "b"], priority=9)
    request_run(define("called", locks=["b"]))  # The step is parked behind this one.
    for _ in range(2):
        [attempt] = node.claim(now=START)
        assert attempt.run.task.name == "called"
        node.finish(attempt, now=START)
    assert claimed(node) == [both]


@pytest.mark.parametrize(
    "fields",
    [
        {"steps": [{"name": "s", **needing("db")}]},
        {"steps": [{"name": "s", "command": "true"}], "defaults": {"locks": ["db"]}},
        {"steps": [{"name": "s", "task": "inner"}]},
        {"steps": [{"name": "s", "task": "middle"}]},
    ],
)
def test_a_lock_shared_by_a_workflow_and_its_step_is_refused(project, fields):
    define("inner", locks=["db"])
    workflow("middle", {"task": "inner"})
    with pytest.raises(Invalid, match=r"would hold a lock that a step waits for: .*lock db"):
        define("flow", command=None, locks=["db"], **fields)
    with pytest.raises(Invalid, match="lock db"):
        requests.submit(project, {"locks": ["db"], **fields}, by="tester", now=START)
    assert not Run.objects.exists()


def test_a_called_task_cannot_be_given_its_callers_lock(project):
    define("inner")
    workflow("flow", {"task": "inner"}, locks=["db"])
    with pytest.raises(Invalid, match="locks: A workflow would hold"):
        define("inner", locks=["db"])
    tasks.delete(project, "flow", by="tester", now=START)
    define("inner", locks=["db"])


def test_two_workflows_that_take_two_locks_in_opposite_orders_are_refused():
    workflow("one", needing("b"), locks=["a"])
    workflow("same-order", needing("b"), locks=["a"])
    with pytest.raises(Invalid, match="would hold a lock"):
        workflow("two", needing("a"), locks=["b"])


def test_of_two_such_one_off_runs_the_second_fails_to_start(node, project):
    first, second = (
        requests.submit(
            project,
            {"locks": [held], "steps": [{"name": "s", **needing(wanted)}]},
            by="tester",
            now=START,
        )[0]
        for held, wanted in ("ab", "ba")
    )
    node.open_parents(now=START)
    failed, other = sorted([fresh(first), fresh(second)], key=lambda run: run.state)
    assert (failed.state, failed.cause) == ("failed", "start_error")
    assert "would wait for ever for a lock" in failed.reason
    assert [run.parent for run in claimed(node)] == [other]
