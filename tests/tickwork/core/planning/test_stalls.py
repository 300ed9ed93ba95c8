"""Due times during a hold, or while no node would take them."""

import pytest

from tests.support.domain import PaperNode, fresh
from tests.tickwork.core.support import HOUR, START, at, claimed, define, history, plan, start
from tickwork.core.gateway import nodes
from tickwork.core.models import Alert, Hold, Node, Signal
from tickwork.core.monitoring import repair
from tickwork.core.planning import hold, planning
from tickwork.core.reports import diagnosis

pytestmark = pytest.mark.usefixtures("node")


def put_on_hold(second=0):
    hold.hold(by="ann")
    Hold.objects.update(placed_at=at(second))


def drain():
    nodes.set_drained("node-1", True)
    Node.objects.update(drained_at=START)


def states(task):
    return [state for _, state, _ in history(task)]


@pytest.mark.parametrize("overlap", ["skip", "queue", "replace"])
@pytest.mark.parametrize("stall", ["hold", "drained", "leaving", "gone"])
@pytest.mark.parametrize(
    ("misfire", "expected"),
    [("skip", ["missed"] * 3), ("once", ["missed", "missed", "queued"]), ("all", ["queued"] * 3)],
)
def test_due_times_follow_misfire(node, stall, overlap, misfire, expected):
    task = define(every=HOUR, misfire=misfire, overlap=overlap)
    {
        "hold": put_on_hold,
        "drained": drain,
        "leaving": lambda: nodes.begin_leaving(node.session_id),
        "gone": lambda: nodes.leave(node.session_id, START),
    }[stall]()
    plan(HOUR, 2 * HOUR, 3 * HOUR)
    planning.settle_stalled(at(3.5 * HOUR))
    assert history(task) == [(n * HOUR, state, 1) for n, state in enumerate(expected, 1)]


def test_a_missed_run_says_why_and_alerts():
    task = define(every=HOUR)
    put_on_hold()
    plan(HOUR, 2 * HOUR)
    missed = task.runs.get(state="missed")
    why = "could not start in time: every node was put on hold by ann"
    assert (missed.cause, missed.reason) == ("misfire", why)
    assert Alert.objects.get().summary == f"job was missed: {why}"
    assert not Signal.objects.exists()
    assert diagnosis.diagnose(fresh(task), at(2 * HOUR)).obstacles[-1] == (
        "due times that cannot start within 1m are missed, but for the latest (misfire: once)"
    )


@pytest.mark.parametrize("misfire", ["skip", "once"])
@pytest.mark.parametrize(("overlap", "kept"), [("skip", 1), ("replace", 1), ("queue", 3)])
def test_a_stall_loses_nothing_within_the_grace_and_ends_in_no_storm(misfire, overlap, kept):
    task = define(every=10, misfire=misfire, misfire_grace=25, overlap=overlap)
    put_on_hold()
    plan(10, 20, 30)
    assert states(task) == ["queued"] * 3
    for due_times in (4, 5, 6):
        plan(10 * due_times)
        assert states(task) == ["missed"] * (due_times - kept) + ["queued"] * kept


def test_the_latest_due_time_gets_the_only_place_in_the_queue():
    task = define(every=HOUR, max_queued=1, concurrency=None)
    put_on_hold()
    plan(HOUR, 2 * HOUR)
    assert states(task) == ["missed", "queued"]


def test_runs_that_were_due_before_the_stall_stay():
    task = define(every=HOUR, overlap="queue", misfire="skip")
    plan(HOUR, 2 * HOUR)
    put_on_hold(2.5 * HOUR)
    plan(3 * HOUR, 4 * HOUR)
    assert states(task) == ["queued", "queued", "missed", "queued"]


def test_replace_ends_no_run_for_one_that_cannot_start(node):
    attempt = start(node, define(every=10, overlap="replace"))
    put_on_hold()
    plan(10)
    assert fresh(attempt.run).wanted == "running"


def test_after_a_short_stall_replace_runs_only_the_latest():
    task = define(every=10, overlap="replace")
    put_on_hold()
    plan(10, 20, 30)
    planning.settle_stalled(at(31))
    assert (states(task), fresh(task).runs_planned) == (["skipped", "skipped", "queued"], 1)


@pytest.mark.parametrize("end", ["release", "undrain", "join", "move"])
def test_whatever_ends_a_stall_first_drops_what_is_too_late(node, monkeypatch, end):
    task = define(every=HOUR, misfire="skip", group="db" if end in ("join", "move") else "default")
    {"release": put_on_hold, "undrain": drain}.get(end, lambda: None)()
    plan(HOUR)
    monkeypatch.setattr(planning, "database_now", lambda: at(1.5 * HOUR))
    Node.objects.update(beat_at=at(1.5 * HOUR))
    {
        "release": lambda: hold.release(by="ann"),
        "undrain": lambda: nodes.set_drained("node-1", False),
        "join": lambda: PaperNode("new", groups=["db"]),
        "move": lambda: nodes.move("node-1", ["db"], by="ann"),
    }[end]()
    assert states(task) == ["missed"]


def test_a_missed_run_does_not_use_up_max_runs():
    task = define(every=HOUR, max_runs=1, misfire="skip")
    put_on_hold()
    plan(HOUR)
    planning.settle_stalled(at(1.5 * HOUR))
    assert (fresh(task).runs_left, fresh(task).next_at) == (1, at(2 * HOUR))


def test_what_nobody_planned_during_a_hold_is_planned_before_it_ends():
    task = define(every=HOUR)
    put_on_hold()
    plan(HOUR)
    planning.settle_stalled(at(4.5 * HOUR))
    assert history(task) == [(HOUR, "missed", 1), (2 * HOUR, "missed", 2), (4 * HOUR, "queued", 1)]


def test_a_monitor_that_plans_for_absent_triggers_keeps_the_latest(node):
    task = define(every=HOUR)
    nodes.leave(node.session_id, START)
    for hour in (1, 2, 3):
        repair.plan_overdue(at(hour * HOUR + 20), patience=at(15) - START)
    assert states(task) == ["missed", "missed", "queued"]
    assert [run.due_at for run in claimed(PaperNode("new", now=at(4 * HOUR)))] == [at(3 * HOUR)]


@pytest.mark.parametrize(
    ("group", "later"), [("empty", ["missed", "queued"]), ("default", ["skipped"] * 2)]
)
def test_a_workflow_is_stalled_while_no_node_takes_its_steps(node, group, later):
    steps = [{"name": "a", "command": "true", "group": group}]
    task = define(every=HOUR, command=None, steps=steps)
    plan(HOUR)
    node.open_parents(now=at(HOUR))
    plan(2 * HOUR, 3 * HOUR)
    assert states(task) == ["running", *later]
