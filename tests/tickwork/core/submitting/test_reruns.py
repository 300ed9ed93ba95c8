"""A rerun has the inputs and the parameters of the original, or is refused."""

from datetime import timedelta

import pytest

from tests.support.domain import define, fresh, request_run
from tests.tickwork.core.runs.workflows.support import Crew, step, workflow
from tickwork.common.errors import Conflict, Invalid, Unstartable
from tickwork.core.db.clock import database_now
from tickwork.core.maintenance.retention import sweeping
from tickwork.core.models import Edge, Run
from tickwork.core.reports.statistics import rolling
from tickwork.core.runs import control
from tickwork.core.submitting import requests


@pytest.fixture
def crew(project):
    return Crew()


def rerun(crew, run):
    again, _ = requests.rerun(run.pk, by="ada", now=database_now())
    crew.take()
    return again


def given(crew, name="", prefix="TICKWORK_PARAM_"):
    variables = crew.variables(name).items()
    return {key.removeprefix(prefix): value for key, value in variables if key.startswith(prefix)}


def inputs(crew, name=""):
    return given(crew, name, "TICKWORK_INPUT_")


def producer(crew, project, **outputs):
    run, _ = requests.submit(project, {"command": "true"}, by="ada", now=database_now())
    crew.take()
    crew.end("", outputs=outputs)
    return run


def expire_all_but_tasks_latest(project):
    while rolling.roll_up(database_now()):
        pass
    while sweeping.step(project.pk, database_now() + timedelta(days=1000)):
        pass
    return set(Run.objects.values_list("pk", flat=True))


def test_a_rerun_and_its_rerun_take_the_default_that_the_original_took(crew):
    run = crew.start(define(params={"region": "eu", "size": 1}), params={"size": 7})
    for default in ("us", "asia"):
        crew.end("")
        define(params={"region": default, "size": 2})

        original, run = run, rerun(crew, run)

        assert given(crew) == {"REGION": "eu", "SIZE": "7"}
        assert run.rerun_of_id == original.pk


@pytest.mark.parametrize(
    ("declared", "why"),
    [
        ({}, "declares no parameter 'region'"),
        ({"region": {"choices": ["us"], "default": "us"}}, "region: Choose from: us"),
        ({"region": "eu", "day": {"required": True}}, "day is required"),
    ],
)
def test_parameters_that_no_longer_fit_are_refused(crew, declared, why):
    run = crew.start(define(params={"region": "eu"}))
    crew.end("")
    define(params=declared)

    with pytest.raises(Invalid, match=f"run {run.pk} no longer fit.*{why}"):
        rerun(crew, run)
    assert why in requests.why_not_rerun(fresh(run))


def test_a_parameter_that_had_no_value_does_not_take_a_new_default(crew):
    task = define(params={"folder": {}})
    alone = crew.start(task)
    crew.end("")
    whole = crew.start(workflow([step("call", task=task.name)]))
    crew.end("call", exit_code=1)
    define(params={"folder": "/srv", "added": 1})

    why = "folder had no value, and would now take the default '/srv'"
    with pytest.raises(Invalid, match=why):
        rerun(crew, alone)
    rerun(crew, whole)
    with pytest.raises(Unstartable, match=why):
        crew.variables("call")


def test_a_queued_run_does_not_start_without_a_value_that_it_was_given(crew):
    run = request_run(workflow([step("a")], params={"customer": "all"}), params={"customer": "17"})
    workflow([step("a")])

    assert crew.play() == []
    assert "declares no parameter 'customer'" in fresh(run).reason


def test_a_step_that_runs_a_task_takes_the_default_that_it_took_before(crew):
    define("export", params={"region": "eu", "size": 1})
    workflow([step("export", task="export", params={"size": 2})], "inner")
    run = crew.start(workflow([step("nested", task="inner")]))
    crew.end("export", exit_code=1)
    define("export", params={"region": "us", "size": 1})
    workflow([step("export", task="export", params={"size": 3})], "inner")

    rerun(crew, run)

    assert given(crew, "export") == {"REGION": "eu", "SIZE": "3"}


def test_a_rerun_has_the_inputs_also_once_the_runs_before_it_have_expired(crew, project):
    before = [producer(crew, project, dir="2030"), producer(crew, project, count="3")]
    run = crew.start(workflow([step("a")]), after=[each.pk for each in before])
    crew.end("a", exit_code=1)

    run = rerun(crew, run)
    assert inputs(crew, "a") == {"DIR": "2030", "COUNT": "3"}
    assert Edge.objects.filter(run=run).count() == 2

    crew.end("a", exit_code=1)
    assert expire_all_but_tasks_latest(project).isdisjoint(each.pk for each in before)
    for _ in range(2):
        run = rerun(crew, run)
        assert inputs(crew, "a") == {"DIR": "2030", "COUNT": "3"}
        crew.end("a", exit_code=1)


def test_the_rerun_of_a_run_that_was_stopped_while_it_waited_waits_too(crew):
    first = crew.start(define("first"))
    run = request_run(define(), after=[first.pk])
    control.stop(run.pk, by="ada", now=database_now())

    assert rerun(crew, run).state == "waiting"
    crew.end("", outputs={"dir": "2030"})
    assert inputs(crew) == {"DIR": "2030"}


@pytest.mark.parametrize("has_expired", [False, True])
def test_a_run_after_a_failure_has_no_inputs_to_repeat(crew, project, has_expired):
    first, _ = requests.submit(project, {"command": "false"}, by="ada", now=database_now())
    run = request_run(define(), after=[first.pk])
    crew.play(failing=[""])
    if has_expired:
        crew.start(define("newest"))
        assert first.pk not in expire_all_but_tasks_latest(project)

    with pytest.raises(Conflict, match=f"after run {first.pk}, which did not succeed"):
        rerun(crew, run)


def test_inputs_that_expired_with_no_copy_are_not_passed_over(crew, project):
    run = crew.start(define(), after=[producer(crew, project, dir="2030").pk])
    crew.end("")
    Edge.objects.all().delete()

    with pytest.raises(Conflict, match="have expired"):
        rerun(crew, run)


def test_the_rerun_of_a_backfilled_run_is_one_too(crew):
    run = crew.start(define())
    crew.end("")
    Run.objects.update(is_backfill=True)

    assert fresh(rerun(crew, run)).is_backfill
