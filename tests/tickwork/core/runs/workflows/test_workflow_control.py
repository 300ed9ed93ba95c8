"""Pausing, stopping and timing out a workflow, and the net under it."""

from datetime import timedelta

import pytest

from tests.support.domain import fresh
from tests.tickwork.core.runs.workflows.support import (
    DIAMOND,
    Crew,
    child,
    reason_of,
    states,
    step,
    workflow,
)
from tests.tickwork.core.support import report
from tickwork.common.errors import Conflict
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import tasks
from tickwork.core.models import Event, QueueEntry, Run
from tickwork.core.monitoring import parent_checks, repair
from tickwork.core.planning import planning
from tickwork.core.runs import control


@pytest.fixture
def crew(project):
    return Crew()


def later(seconds):
    return database_now() + timedelta(seconds=seconds)


def nested(**fields):
    workflow(DIAMOND, "inner")
    return workflow([step("nested", task="inner"), step("tidy", "nested", when="always")], **fields)


def test_pause_and_resume_reach_every_step(crew):
    run = crew.start(nested())
    inner = child(run, "nested")

    control.pause(run.pk, by="ada")
    assert (fresh(run).state, reason_of(run)) == ("running", "pause requested")
    assert child(inner, "a").wanted == "paused"
    report(crew.executing["a"], paused=True)
    assert {row.state for row in Run.objects.all()} == {"paused"}
    with pytest.raises(Conflict, match="Resume that one"):
        control.resume(inner.pk, now=database_now())

    control.resume(run.pk, now=database_now())
    report(crew.executing["a"], paused=False)
    assert states(inner) == {"a": "running", "b": "waiting", "c": "waiting", "d": "waiting"}
    assert crew.play() == ["a", "b", "c", "d", "tidy"]
    assert fresh(run).state == "succeeded"


def test_a_step_that_cannot_pause_finishes_and_nothing_follows_it(crew):
    run = crew.start(workflow(DIAMOND, defaults={"pause_mode": "never"}))

    control.pause(run.pk, by="ada")
    assert child(run, "a").wanted == "running"
    crew.end("a")
    assert (crew.executing, fresh(run).state) == ({}, "paused")
    control.resume(run.pk, now=database_now())

    assert crew.play() == ["b", "c", "d"]


def test_stop_reaches_every_step_and_starts_only_the_cleanup(crew):
    run = crew.start(nested(retries=3))
    crew.end("a")

    control.stop(run.pk, by="ada", now=database_now())
    assert fresh(run).state == "running"
    assert {fresh(a.run).wanted for a in crew.executing.values()} == {"stopped"}
    crew.end("b", "c", ending="stopped")
    assert crew.play() == ["tidy"]

    assert (fresh(run).state, fresh(run).reason) == ("stopped", "stopped by ada")
    assert states(run) == {"nested": "stopped", "tidy": "succeeded"}
    assert not Run.objects.unfinished().exists()
    assert not QueueEntry.objects.exists()


def test_stopping_a_workflow_with_nothing_executing_ends_it_at_once(crew):
    run = crew.start(workflow(DIAMOND, group="nowhere"))

    control.stop(run.pk, by="ada", now=database_now())

    assert {row.state for row in Run.objects.all()} == {"stopped"}


def test_stopping_one_step_is_a_failure_for_those_after_it(crew):
    run = crew.start(workflow(DIAMOND))

    control.stop(child(run, "b").pk, by="ada", now=database_now())

    assert crew.play() == ["a", "c"]
    assert (child(run, "d").reason, fresh(run).state) == ("step b was stopped", "failed")


def test_a_later_due_time_replaces_a_workflow_once_its_steps_have_ended(crew):
    task = workflow(DIAMOND, every=60, overlap="replace")
    old = crew.start(task)

    planning.plan_due(task.next_at)
    assert crew.open_parents() == []
    crew.end("a", ending="stopped")

    assert (fresh(old).state, fresh(old).cause) == ("stopped", "overlap")
    assert crew.play() == ["a", "b", "c", "d"]


def test_a_running_workflow_outlives_its_task(crew, project):
    run = crew.start(workflow(DIAMOND))

    tasks.delete(project, "flow", by="ada", now=database_now())

    assert crew.play() == ["a", "b", "c", "d"]
    assert fresh(run).state == "succeeded"


def test_a_workflow_times_out_and_its_paused_time_does_not_count(crew):
    run = crew.start(workflow(DIAMOND, timeout=100))
    control.pause(run.pk, by="ada")
    parent_checks.time_out_workflows(later(500))
    control.resume(run.pk, now=later(1000))
    parent_checks.time_out_workflows(later(1050))
    assert child(run, "a").wanted == "running"

    parent_checks.time_out_workflows(later(1101))
    assert reason_of(run) == "timed out, and its steps are being stopped"
    crew.end("a", ending="stopped")

    assert (fresh(run).state, fresh(run).cause) == ("failed", "timeout")
    assert {(row.state, row.cause) for row in run.children.all()} == {("stopped", "timeout")}


def test_repair_frees_a_step_and_a_workflow_that_wait_for_nothing(crew):
    def end_unheard(name):
        crew.executing.pop(name).delete()
        run.children.filter(step=name).update(state="succeeded", finished_at=database_now())
        repair.StuckRuns().free(database_now())
        crew.take()

    run = crew.start(workflow(DIAMOND[:2]))
    repair.StuckRuns().free(database_now())
    assert not Event.objects.exists()

    end_unheard("a")
    end_unheard("b")

    assert (fresh(run).state, Event.objects.count()) == ("succeeded", 2)


@pytest.mark.parametrize("pause_mode", ["checkpoint", "never"])
def test_a_steps_retry_waits_for_its_paused_workflow(crew, pause_mode):
    defaults = {"pause_mode": pause_mode, "retries": 1, "retry_delay": 0}
    run = crew.start(workflow(DIAMOND[:1], defaults=defaults))
    control.pause(run.pk, by="ada")

    crew.end("a", exit_code=1)

    assert (crew.executing, fresh(run).state) == ({}, "paused")
    control.resume(run.pk, now=database_now())
    assert crew.play() == ["a"]


def test_a_workflows_retry_does_not_restart_a_step_that_was_stopped(crew):
    run = crew.start(workflow(DIAMOND, retries=1, retry_delay=0))

    control.stop(child(run, "a").pk, by="ada", now=database_now())
    crew.end("a", ending="stopped")

    assert (fresh(run).state, crew.executing) == ("failed", {})
