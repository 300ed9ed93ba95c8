"""Workflows and broadcasts on real nodes, judged by what the steps themselves write."""

import os
import pwd

import pytest

from tests.support.commands import Commands
from tests.support.domain import define, request_run
from tests.support.runs import (
    await_end,
    await_output,
    await_state,
    tell_to_end,
    until_told,
    whole_log,
)
from tests.support.waiting import wait_until
from tests.tickwork.core.runs.workflows.support import child, states, step, workflow
from tickwork.core.db.clock import database_now
from tickwork.core.models import Attempt, Event, Task
from tickwork.core.runs import control


def noting(cluster):
    return f"echo $TICKWORK_PARENT_RUN_ID $TICKWORK_STEP >> {cluster.shared}/steps"


def start_nodes(start, count, *flags):
    roles = [start(f"node-{n}", *flags, joined=False) for n in range(count)]
    for role in roles:
        role.await_line("has joined")


@pytest.mark.mysql
def test_diamonds_and_wide_fan_ins_run_each_step_once_across_nodes(cluster, redis_server):
    start_nodes(cluster.trigger, 3, "--slots=6")
    wide = [f"w{n}" for n in range(40)]
    graph = {
        "a": [],
        "b": ["a"],
        "c": ["a"],
        "d": ["b", "c"],
        **{w: ["d"] for w in wide},
        "z": wide,
    }
    steps = [step(name, " ".join(after), command=noting(cluster)) for name, after in graph.items()]
    task = workflow(steps, concurrency=None)

    runs = [request_run(task) for _ in range(6)]

    for run in runs:
        await_state(run, "succeeded", timeout=90)
        notes = [line.split() for line in cluster.lines("steps")]
        order = [name for parent, name in notes if parent == str(run.pk)]
        assert sorted(order) == sorted(graph)
        assert all(order.index(up) < order.index(name) for name in graph for up in graph[name])
    assert Attempt.objects.exclude(node=None).values("node").distinct().count() == 3


def test_a_workflow_survives_a_restart_of_every_role(cluster):
    monitor, trigger = cluster.monitor(), cluster.trigger(TICKWORK_LEASE="30")
    first = f'echo begun; {until_told(cluster)}; echo "rows=a b" >> "$TICKWORK_OUTPUT"'
    second = 'echo "got $TICKWORK_INPUT_ROWS for $TICKWORK_PARAM_DAY"'
    steps = [step("a", command=first), step("b", "a", command=second)]
    run = request_run(workflow(steps, params={"day": "mon"}), params={"day": "$(id)"})
    await_output(wait_until(run.children.filter(step="a").first, "the steps"), "begun")

    for role in (monitor, trigger):
        role.kill()
    workflow([step("other")])
    tell_to_end(cluster)
    for role in (monitor, trigger):
        role.start()

    await_state(run, "succeeded")
    await_output(child(run, "b"), "got a b for $(id)")
    assert not Event.objects.exists()


def test_signals_and_the_timeout_reach_real_steps(cluster, start_node):
    cluster.monitor()
    start_node()
    steps = [step("a", command="sleep 300"), step("b", command="sleep 300"), step("c", "a b")]
    steered = request_run(workflow(steps, "steered"))
    timed = request_run(workflow(steps, "timed", timeout=1))
    wait_until(lambda: steered.children.filter(state="running").count() == 2, "two steps")

    control.pause(steered.pk, by="ada")
    await_state(steered, "paused")
    control.resume(steered.pk, now=database_now())
    await_state(child(steered, "a"), "running")
    control.stop(steered.pk, by="ada", now=database_now())

    await_state(steered, "stopped")
    assert await_state(timed, "failed").cause == "timeout"
    assert set(states(steered).values()) == set(states(timed).values()) == {"stopped"}
    assert not cluster.task_processes()


def test_a_broadcast_runs_once_on_every_node(cluster, start_node):
    start_nodes(start_node, 2)
    note = "$TICKWORK_NODE $TICKWORK_BROADCAST_INDEX/$TICKWORK_BROADCAST_TOTAL"

    run = request_run(define(command=f"echo {note} >> {cluster.shared}/indexes", broadcast=True))

    await_state(run, "succeeded")
    assert sorted(cluster.lines("indexes")) == ["node-0 0/2", "node-1 1/2"]


def test_python_functions_run_from_the_uploaded_file(start_node, tmp_path, monkeypatch, capsys):
    (file := tmp_path / "f.py").write_text("""import os
from tickwork import Workflow
flow = Workflow('w')
@flow.step
def first():
    print("first as", os.getuid())
@flow.step("second", when="always")
async def _():
    raise ValueError("on purpose")
first >> _
""")
    monkeypatch.chdir(tmp_path)
    Commands(monkeypatch, capsys)("apply", file.name)
    file.unlink()
    start_node()

    run = await_end(request_run(Task.objects.get()))

    user = os.getuid() or pwd.getpwnam("nobody").pw_uid
    assert whole_log(child(run, "first")) == f"first as {user}\n"
    assert "ValueError: on purpose" in whole_log(child(run, "second"))
    assert (run.state, states(run)) == ("failed", {"first": "succeeded", "second": "failed"})
