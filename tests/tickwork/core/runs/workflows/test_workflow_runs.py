"""A workflow's run, from its first step to its end."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.domain import define, fresh, request_run
from tests.tickwork.core.runs.workflows.support import (
    DIAMOND,
    Crew,
    child,
    reason_of,
    states,
    step,
    workflow,
)
from tickwork.common.errors import Conflict, Unstartable
from tickwork.core import queue
from tickwork.core.db.clock import database_now
from tickwork.core.gateway import nodes
from tickwork.core.models import Attempt, QueueEntry, Run
from tickwork.core.planning import hold, planning
from tickwork.core.submitting import requests

WITH_HANDLERS = [
    step("load"),
    step("report", "load"),
    step("mail", "report"),
    step("aside"),
    step("alarm", "report", when="failure"),
    step("page", "alarm"),
    step("tidy", "mail alarm", when="always"),
]


@pytest.fixture
def crew(project):
    return Crew()


def rerun(run, **how):
    return requests.rerun(run.pk, requests.Rerun(**how), by="ada", now=database_now())[0]


def test_a_step_starts_as_soon_as_all_before_it_have_succeeded(crew):
    run = crew.start(workflow(DIAMOND))
    assert list(crew.executing) == ["a"]
    assert reason_of(child(run, "d")) == "waiting for step b and 1 more"

    crew.end("a")
    assert list(crew.executing) == ["b", "c"]
    crew.end("b")
    assert (list(crew.executing), reason_of(child(run, "d"))) == (["c"], "waiting for step c")
    crew.end("c")
    assert fresh(run).state == "running"
    crew.end("d")

    assert (fresh(run).state, fresh(run).reason) == ("succeeded", "4 steps succeeded")
    assert run.attempts.get().node is None


def test_a_failure_skips_its_dependants_and_lets_the_rest_finish(crew):
    run = crew.start(workflow(WITH_HANDLERS))

    assert crew.play(failing=["load"]) == ["load", "aside", "alarm", "page", "tidy"]

    skipped = [(r.step, r.cause, r.reason) for r in run.children.filter(state="skipped")]
    assert sorted(skipped) == [
        ("mail", "upstream", "step report was skipped"),
        ("report", "upstream", "step load failed"),
    ]
    assert (fresh(run).state, fresh(run).reason) == ("failed", "1 step did not succeed: load")


def test_failure_handlers_that_are_not_needed_leave_the_workflow_a_success(crew):
    run = crew.start(workflow(WITH_HANDLERS))

    assert crew.play() == ["load", "aside", "report", "mail", "tidy"]

    assert child(run, "alarm").reason == "nothing before it failed"
    assert (states(run)["page"], fresh(run).state) == ("skipped", "succeeded")


def test_a_clean_up_waits_for_branches_that_still_execute(crew):
    crew.start(workflow([*DIAMOND, step("tidy", "d", when="always")]))

    crew.end("a")
    crew.end("b", exit_code=1)
    assert list(crew.executing) == ["c"]
    crew.end("c")

    assert list(crew.executing) == ["tidy"]


def test_a_failure_at_the_head_of_five_thousand_steps_skips_them_in_bulk(crew):
    run = crew.start(workflow([step(f"s{n}", f"s{n - 1}" if n else "") for n in range(5000)]))

    with CaptureQueriesContext(connection) as queries:
        crew.finish(crew.executing["s0"], exit_code=1)

    assert len(queries) < 150
    assert run.children.filter(state="skipped").count() == 4999
    assert fresh(run).state == "failed"


def test_a_step_is_retried_before_anything_follows_from_its_failure(crew):
    run = crew.start(workflow(DIAMOND[:2], defaults={"retries": 1, "retry_delay": 0}))

    crew.end("a", exit_code=1)

    assert crew.play() == ["a", "b"]
    assert fresh(run).state == "succeeded"


def test_a_crashed_node_fails_the_workflow_through_its_step(crew):
    run = crew.start(workflow(DIAMOND[:2]))

    nodes.declare_crashed(crew.session_id, beats=1, now=database_now())

    assert states(run) == {"a": "crashed", "b": "skipped"}
    assert fresh(run).state == "failed"


def test_a_late_success_lets_the_next_step_go(crew):
    run = crew.start(workflow(DIAMOND[:2], defaults={"retries": 1}))
    nodes.declare_crashed(crew.session_id, beats=1, now=database_now())

    crew.finish(crew.executing["a"], outputs={"rows": "3"})

    assert states(run) == {"a": "succeeded", "b": "queued"}
    assert child(run, "a").outputs == {"rows": "3"}


def test_a_workflow_holds_its_limit_until_its_last_step_ends(crew):
    task = workflow(DIAMOND[:2], every=60)
    first, second = crew.start(task), crew.start(task)
    planning.plan_due(task.next_at)

    crew.end("a")
    assert "concurrency limit is 1" in reason_of(second)
    crew.end("b")

    assert [run.state for run in task.runs.order_by("pk")] == ["succeeded", "running", "skipped"]
    assert crew.executing["a"].run.parent_id == second.pk != first.pk


def test_no_workflow_starts_during_a_hold_or_without_a_node(project):
    run = request_run(workflow(DIAMOND))
    assert reason_of(run) == "no live node in the cluster"
    hold.hold(by="ada")

    assert Crew().open_parents() == []


def test_a_run_keeps_the_definitions_that_it_started_with(crew):
    define("job", command="echo old job")
    task = workflow([step("a"), step("b", "a", command="echo old"), step("c", "a", task="job")])
    crew.start(task)

    define("job", command="echo new job")
    workflow([step("z")])
    crew.end("a")

    commands = {name: a.run.definition.spec.command for name, a in crew.executing.items()}
    assert commands == {"b": "echo old", "c": "echo old job"}


def test_a_step_that_names_a_task_obeys_that_tasks_limit(crew):
    job = define("job")
    crew.start(job)
    run = crew.start(workflow([step("x", task="job"), step("y", task="job")]))

    assert list(crew.executing) == [""]
    crew.end("")
    assert list(crew.executing) == ["x"]
    assert crew.play() == ["x", "y"]
    assert (fresh(run).state, job.runs.count()) == ("succeeded", 3)


def test_a_waiting_step_does_not_cost_its_task_a_due_time(crew):
    job = define("job", every=60)
    crew.start(workflow([step("a"), step("b", "a", task="job")]))

    planning.plan_due(job.next_at)

    assert job.runs.get(parent=None).state == "queued"


def test_a_step_whose_task_has_changed_under_it_fails_when_its_turn_comes(crew):
    define("job")
    task = workflow([step("a"), step("b", "a", task="job"), step("tidy", "b", when="always")])
    define("job", params={"day": {"required": True}})

    crew.start(task)
    assert list(crew.executing) == ["a"]
    crew.end("a")

    with pytest.raises(Unstartable, match="day is required"):
        crew.variables("b")


def test_an_old_run_cannot_come_to_wait_for_itself(crew):
    define("inner")
    outer = workflow([step("down", task="inner")], "outer")
    run = crew.start(outer, not_before=database_now() + timedelta(hours=1))
    workflow([step("plain")], "outer")
    workflow([step("up", task="outer")], "inner")
    Run.objects.filter(pk=run.pk).update(definition=outer.definition)
    queue.release_delayed(run.not_before)

    assert crew.play() == []

    assert child(child(run, "down"), "up").reason.endswith("the task outer would wait for itself")
    assert fresh(run).state == "failed"


def test_a_workflow_that_cannot_be_opened_fails_and_blocks_no_other(crew):
    broken = workflow(DIAMOND, "broken")
    broken.definition.steps.update(json="not JSON")

    run = crew.start(broken)
    crew.start(workflow(DIAMOND))

    assert (fresh(run).cause, run.children.count()) == ("start_error", 0)
    assert crew.play() == ["a", "b", "c", "d"]


def test_workflows_nest_and_pass_their_parameters_and_outputs_down(crew):
    workflow([step("deep")], "inner", params={"day": "never", "size": 1})
    steps = [step("first"), step("nested", "first", task="inner", params={"size": 2})]
    run = crew.start(workflow(steps, params={"day": "mon", "zone": "eu"}), params={"day": "fri"})
    assert crew.variables("first")["TICKWORK_PARAM_ZONE"] == "eu"

    crew.end("first", outputs={"rows": "7"})

    assert {
        "TICKWORK_PARAM_DAY": "fri",
        "TICKWORK_PARAM_SIZE": "2",
        "TICKWORK_PARAM_ZONE": "eu",
        "TICKWORK_INPUT_ROWS": "7",
        "TICKWORK_INPUT_FIRST__ROWS": "7",
        "TICKWORK_TASK": "inner",
        "TICKWORK_STEP": "deep",
    }.items() <= crew.variables("deep").items()
    crew.end("deep")
    assert fresh(run).state == "succeeded"


def test_too_much_input_is_a_clear_failure_to_start(crew):
    names = [f"s{n}" for n in range(70)]
    crew.start(workflow([*map(step, names), step("join", " ".join(names))]))
    for name in names:
        crew.finish(crew.executing[name], outputs={"blob": "x" * 4000})
    crew.take()

    with pytest.raises(Unstartable, match="exceed 256 KiB"):
        crew.variables("join")


def test_a_rerun_keeps_what_succeeded_with_its_outputs(crew):
    first = crew.start(workflow([*DIAMOND, step("tidy", "d", when="always")]))
    crew.end("a", outputs={"rows": "7"})
    crew.play(failing=["b"])
    with pytest.raises(Conflict, match="Rerun that one"):
        rerun(child(first, "b"))

    second = rerun(first)
    crew.take()
    assert crew.variables("b")["TICKWORK_INPUT_ROWS"] == "7"
    assert crew.play(failing=["d"]) == ["b", "d", "tidy"]
    third = rerun(second)

    assert crew.play() == ["d", "tidy"]
    assert child(third, "a").reason == f"kept from run {child(first, 'a').pk}"
    assert (fresh(third).state, third.due_at) == ("succeeded", first.due_at)


@pytest.mark.parametrize(("failing", "how"), [([], {}), (["d"], {"keep_succeeded": False})])
def test_a_rerun_of_a_success_or_on_request_repeats_every_step(crew, failing, how):
    run = crew.start(workflow(DIAMOND))
    crew.play(failing)

    rerun(run, **how)

    assert crew.play() == ["a", "b", "c", "d"]


def test_a_rerun_keeps_what_succeeded_inside_a_nested_workflow(crew):
    workflow(DIAMOND[:2], "inner")
    run = crew.start(workflow([step("nested", task="inner")]))
    crew.play(failing=["b"])

    rerun(run)

    assert crew.play() == ["b"]


def test_a_workflows_own_retry_goes_on_from_the_failed_steps(crew):
    run = crew.start(workflow(DIAMOND, retries=1, retry_delay=0))
    crew.end("a", "c")

    crew.end("b", exit_code=1)

    assert crew.play() == ["b", "d"]
    assert [a.state for a in run.attempts.order_by("number")] == ["failed", "succeeded"]
    assert not QueueEntry.objects.exists()
    assert not Attempt.objects.open().exists()
