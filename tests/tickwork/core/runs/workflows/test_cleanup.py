"""What still runs when a workflow is stopped, is replaced or times out, and for how long."""

import random
from contextlib import suppress
from datetime import timedelta

import pytest

from tests.support.domain import PaperNode, define, fresh, request_run
from tests.tickwork.core.runs.workflows.support import Crew, child, states, step, workflow
from tests.tickwork.core.support import report
from tickwork.common.errors import Conflict, Invalid
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import tasks
from tickwork.core.gateway import nodes
from tickwork.core.models import Alert, Edge, Event, Node, QueueEntry, Run
from tickwork.core.monitoring import parent_checks, repair
from tickwork.core.planning import hold, planning
from tickwork.core.runs import control, signals
from tickwork.core.submitting import run_actions

WORK = [step("a"), step("b", "a")]
ALARM = step("alarm", "b", when="failure")


def tidy(**fields):
    return step("tidy", "b", when="always", **fields)


@pytest.fixture
def crew(project):
    yield Crew()
    assert not Event.objects.filter(kind="runs_freed").exists()


def tick(seconds):
    """A monitor's round, so many seconds from now."""
    parent_checks.time_out_workflows(database_now() + timedelta(seconds=seconds))
    repair.StuckRuns().free(database_now())


def stop(run, by="ada", **options):
    send = run_actions.stop_once if "key" in options else control.stop
    send(run.pk, by=by, now=database_now(), **options)


def obey(crew):
    """End what its node would stop, and take what follows."""
    for name, attempt in list(crew.executing.items()):
        if fresh(attempt.run).wanted == "stopped":
            crew.end(name, ending="stopped")
    crew.take()


def ending(run):
    run = fresh(run)
    return run.state, run.cause, run.reason


def test_a_stop_runs_the_cleanup_once_the_work_has_really_ended(crew):
    run = crew.start(workflow([*WORK, tidy(), ALARM, step("next", "tidy")], retries=1))

    stop(run)
    tick(0)
    crew.take()
    assert list(crew.executing) == ["a"]

    obey(crew)
    assert crew.play() == ["tidy"]
    assert ending(run) == ("stopped", "requested", "stopped by ada")
    stopped = dict.fromkeys(["a", "b", "alarm", "next"], "stopped")
    assert states(run) == {**stopped, "tidy": "succeeded"}
    told = signals.sent_to([child(run, "a"), child(run, "tidy")])
    assert [len(each) for each in told.values()] == [1, 0]


def test_a_timeout_runs_the_alarm_too_and_is_then_retried(crew):
    run = crew.start(workflow([*WORK, tidy(), ALARM], timeout=100, retries=1, retry_delay=0))

    tick(101)
    obey(crew)

    assert crew.play() == ["tidy", "alarm", "a", "b", "tidy"]
    assert list(run.attempts.order_by("number").values_list("state", "cause")) == [
        ("failed", "timeout"),
        ("succeeded", "children"),
    ]


def test_a_replaced_workflow_cleans_up_before_the_next_begins(crew):
    task = workflow([*WORK, tidy(), ALARM], every=60, overlap="replace")
    old = crew.start(task)

    planning.plan_due(task.next_at)
    obey(crew)
    planning.plan_due(fresh(task).next_at)

    assert child(old, "tidy").wanted == "running"
    assert crew.play() == ["tidy", "a", "b", "tidy"]
    assert ending(old)[:2] == ("stopped", "overlap")


@pytest.mark.parametrize("has_begun", [True, False])
def test_a_second_stop_ends_the_cleanup(crew, has_begun):
    run = crew.start(workflow([*WORK, tidy()]))
    stop(run)
    if has_begun:
        obey(crew)
    chosen = run_actions.Selection(ids=[run.pk])
    assert not run_actions.preview(run.project, "stop", chosen)[0].refusal

    stop(run, by="bob")
    assert run_actions.preview(run.project, "stop", chosen)[0].refusal
    obey(crew)

    assert ending(run)[2] == "stopped by ada; 1 clean-up step did not succeed: tidy"
    assert ending(child(run, "tidy")) == ("stopped", "requested", "stopped by bob")
    assert [signal.sent_by for signal in run.signals.order_by("pk")] == ["ada", "bob"]
    assert not Run.objects.unfinished().exists()
    assert not QueueEntry.objects.exists()


@pytest.mark.parametrize("repeat", [{"key": "once"}, {"ends_cleanup": False}])
def test_the_first_stop_sent_twice_is_no_second_stop(crew, repeat):
    run = crew.start(workflow([*WORK, tidy()]))

    stop(run, **repeat)
    stop(run, **repeat)
    obey(crew)

    assert (crew.play(), run.signals.count()) == (["tidy"], 1)


def test_a_stop_after_a_timeout_ends_the_cleanup_and_does_not_hide_the_timeout(crew):
    run = crew.start(workflow([*WORK, tidy()], timeout=100, retries=1))
    tick(101)
    obey(crew)

    stop(run)
    obey(crew)

    assert ending(run)[:2] == ("failed", "timeout")


def test_a_cleanup_that_executes_goes_on_and_the_workflows_timeout_no_longer_binds_it(crew):
    run = crew.start(workflow([*WORK, tidy(), step("next", "tidy")], timeout=100))
    crew.end("a", "b")

    stop(run)
    tick(101)

    assert child(run, "tidy").wanted == "running"
    assert crew.play() == ["tidy"]
    assert ending(run)[0] == "stopped"


@pytest.mark.parametrize(
    ("fields", "bound"), [({}, 600), ({"timeout": 3000}, 3600), ({"group": "nowhere"}, 600)]
)
def test_each_cleanup_step_has_a_bound_from_its_own_turn(crew, fields, bound):
    run = crew.start(workflow([*WORK, tidy(**fields), step("last", "tidy", when="always")]))
    stop(run)
    tick(-5000)
    obey(crew)

    tick(0)
    tick(bound - 10)
    assert child(run, "tidy").wanted == "running"
    tick(bound + 10)
    obey(crew)

    assert ending(child(run, "tidy"))[:2] == ("stopped", "timeout")
    assert crew.play() == ["last"]
    assert ending(run)[0] == "stopped"


def test_a_cleanup_step_has_its_retries(crew):
    run = crew.start(workflow([*WORK, tidy(retries=1, retry_delay=0)]))
    stop(run)
    obey(crew)

    assert crew.play(failing=["tidy"]) == ["tidy", "tidy"]
    assert ending(run)[2].endswith("1 clean-up step did not succeed: tidy")


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("fate", ["succeeds", "fails", "hangs", "is stopped"])
def test_a_stopped_workflow_alerts_if_its_cleanup_fails(crew, is_nested, fate):
    task = workflow([*WORK, tidy()])
    task = workflow([step("inner", task="flow")], "outer") if is_nested else task
    stop(run := crew.start(task))
    obey(crew)
    if fate == "is stopped":
        stop(run)
    elif fate == "hangs":
        tick(0)
        tick(parent_checks.CLEANUP_SECONDS + 1)
    obey(crew)
    crew.play(failing=["tidy"] if fate == "fails" else [])

    assert ending(run)[0] == "stopped"
    told = [(each.event, each.subject, each.summary.split(":")[0]) for each in Alert.objects.all()]
    summary = f"{task.name} was stopped, and its clean-up step tidy failed"
    assert told == [("failed", f"task:{task.pk}", summary)] * (fate in ("fails", "hangs"))


def test_a_paused_workflow_cleans_up_when_it_is_stopped(crew):
    run = crew.start(workflow([*WORK, tidy()]))
    control.pause(run.pk, by="ada")
    report(crew.executing["a"], paused=True)

    stop(run)
    obey(crew)

    assert fresh(run).state == "running"
    assert crew.play() == ["tidy"]
    assert ending(run)[0] == "stopped"


def test_a_workflow_that_never_started_has_nothing_to_clean_up(crew):
    run = request_run(workflow([*WORK, tidy()]))

    stop(run)

    assert (crew.play(), states(run), ending(run)[0]) == ([], {}, "stopped")


def test_a_deleted_tasks_workflow_cleans_up(crew, project):
    run = crew.start(workflow([*WORK, tidy()]))
    stop(run)

    tasks.delete(project, "flow", by="ada", now=database_now())
    obey(crew)

    assert crew.play() == ["tidy"]


def nested(**fields):
    workflow([*WORK, tidy(), ALARM], "inner", **fields)
    workflow([step("one"), step("two", "one")], "sweep")
    return [step("nested", task="inner"), step("sweep", "nested", task="sweep", when="always")]


def test_nested_workflows_clean_up_from_the_inside_and_a_cleanup_may_be_a_workflow(crew):
    run = crew.start(workflow(nested(), timeout=100))

    tick(101)
    obey(crew)

    assert crew.play() == ["tidy", "alarm", "one", "two"]
    assert states(run) == {"nested": "stopped", "sweep": "succeeded"}
    assert ending(run)[:2] == ("failed", "timeout")


@pytest.mark.parametrize("first", ["stop", "timeout", None])
def test_only_the_second_stop_of_a_workflow_ends_a_nested_ones_cleanup(crew, first):
    run = crew.start(workflow(nested(timeout=100)[:1]))
    if first == "stop":
        stop(child(run, "nested"))
    elif first == "timeout":
        tick(101)

    stop(run)
    obey(crew)
    assert "tidy" in crew.executing

    stop(run)
    obey(crew)
    assert not Run.objects.unfinished().exists()


def test_a_cleanup_that_runs_a_task_waits_for_its_limit_within_the_bound(crew):
    crew.start(define("serial"))
    run = crew.start(workflow([*WORK, tidy(task="serial")]))
    stop(run)
    obey(crew)

    tick(0)
    tick(610)

    assert ending(run)[0] == "stopped"


def test_a_hold_counts_against_no_timeout_even_if_no_monitor_saw_it(crew):
    run = crew.start(workflow(WORK, timeout=100))
    hold.hold(by="ada")
    crew.end("a")
    hold.release(by="ada")

    tick(1000)
    tick(1090)
    assert child(run, "b").wanted == "running"
    tick(1110)
    assert ending(run)[:2] == ("failed", "timeout")


def test_a_pause_within_a_hold_is_given_back_once(crew):
    run = crew.start(workflow([step("a", group="nowhere")], timeout=100))
    hold.hold(by="ada")
    control.pause(run.pk, by="ada")
    control.resume(run.pk, now=database_now() + timedelta(seconds=500))
    tick(500)
    tick(900)
    hold.release(by="ada")

    tick(1000)
    assert not fresh(run).is_finished
    tick(1110)
    assert fresh(run).is_finished


@pytest.mark.parametrize("node_state", ["alive", "stopped"])
def test_a_drained_group_stops_the_clock_of_every_workflow_above_its_step(crew, node_state):
    PaperNode("db-1", groups=["db"])
    nodes.set_drained("db-1", True)
    Node.objects.filter(name="db-1").update(state=node_state)
    workflow([step("a", group="db")], "inner", timeout=100)
    run = crew.start(workflow([step("nested", task="inner")], timeout=100))

    tick(10)
    tick(1000)
    nodes.set_drained("db-1", False)
    tick(1001)
    tick(1080)
    assert not Run.objects.exclude(wanted="running").exists()

    tick(1100)
    assert ending(run)[:2] == ("failed", "timeout")


def test_a_step_that_hangs_on_a_draining_node_still_times_out(crew):
    run = crew.start(workflow(WORK, timeout=100))
    nodes.set_drained("node-1", True)

    tick(10)
    tick(101)

    assert child(run, "a").wanted == "stopped"


def test_a_cleanup_waits_out_a_hold(crew):
    run = crew.start(workflow([*WORK, tidy()]))
    hold.hold(by="ada")
    stop(run)
    obey(crew)

    tick(0)
    tick(5000)
    hold.release(by="ada")
    tick(5001)

    assert crew.play() == ["tidy"]


def random_workflow(chance, name, called=None):
    while True:
        steps = []
        for number in range(5):
            after = chance.sample(
                [each["name"] for each in steps], min(number, chance.randint(0, 2))
            )
            when = chance.choice(["success", "success", "always", "failure" if after else "always"])
            routine = {"task": called} if called and number == 2 else {}
            steps.append(step(f"{name}{number}", " ".join(after), when=when, **routine))
        with suppress(Invalid):
            return workflow(steps, name, timeout=1000)


@pytest.mark.parametrize("seed", range(12))
def test_however_a_workflow_is_cut_its_always_steps_run_and_in_order(crew, seed):
    chance = random.Random(seed)
    random_workflow(chance, "inner")
    run = crew.start(random_workflow(chance, "outer", called="inner"))
    for _ in range(chance.randint(0, 3)):
        if crew.executing:
            crew.end(chance.choice(sorted(crew.executing)), exit_code=chance.choice([0, 0, 1]))

    with suppress(Conflict):  # It may have ended.
        if seed % 3 == 0:
            control.pause(run.pk, by="ada")
        tick(1001) if seed % 3 == 1 else stop(run)
    while crew.take() or crew.executing:
        name = chance.choice(sorted(crew.executing))
        is_stopped = fresh(crew.executing[name].run).wanted == "stopped"
        crew.end(name, ending="stopped" if is_stopped else "exited")

    assert not Run.objects.unfinished().exists()
    assert not Run.objects.filter(when="always", attempt_count=0).exists()
    for edge in Edge.objects.select_related("run", "upstream"):
        assert not edge.run.started_at or edge.run.started_at >= edge.upstream.finished_at
    is_whole = set(states(run).values()) <= {"succeeded", "skipped"}
    assert (fresh(run).state == "succeeded") == is_whole
