"""Fan-outs, conditions, approvals and clean-ups within one another."""

from datetime import timedelta

import pytest
from django.db import transaction

from tests.support.domain import define, fresh
from tests.support.teams import make_project
from tests.tickwork.core.runs.workflows.support import Crew, child, states, step, workflow
from tests.tickwork.core.runs.workflows.test_approvals import decide
from tests.tickwork.core.runs.workflows.test_fan_out import each_of, listed, rerun, send_list
from tickwork.common.errors import OverQuota
from tickwork.core.db.clock import database_now
from tickwork.core.maintenance.retention import removal
from tickwork.core.models import Alert, Run
from tickwork.core.monitoring import parent_checks
from tickwork.core.projects import storage
from tickwork.core.runs import control

ASK_AND_SHIP = [step("ask", approval={}), step("ship", "ask")]


@pytest.fixture
def crew(project):
    return Crew()


def item(run, index=0):
    return child(child(run, "each"), str(index))


def test_an_approval_does_not_stand_for_other_parameters(crew):
    workflow(ASK_AND_SHIP, "deploy", params={"to": {"type": "string"}})
    run = crew.start(workflow([step("go", task="deploy", params={"to": "staging"})]))
    decide(child(run, "go"))
    crew.play(failing=["ship"])
    run = rerun(crew, run)
    assert crew.play(failing=["ship"]) == ["ship"]

    workflow([step("go", task="deploy", params={"to": "production"})])

    assert states(child(rerun(crew, run), "go")) == {"ask": "waiting", "ship": "waiting"}


@pytest.mark.parametrize("more", [{}, {"for_each": ["eu"]}])
def test_nothing_is_kept_from_another_task(crew, more):
    def inner(run):
        return item(run) if more else child(run, "each")

    workflow(ASK_AND_SHIP, "staging"), workflow(ASK_AND_SHIP, "production")
    run = crew.start(workflow([step("each", task="staging", **more)]))
    decide(inner(run))
    crew.play(failing=["ship"])
    workflow([step("each", task="production", **more)])

    assert states(inner(rerun(crew, run))) == {"ask": "waiting", "ship": "waiting"}


def test_items_that_another_task_did_are_repeated(crew):
    define("rehearse"), define("export")
    run = crew.start(each_of(["a", "b"], task="rehearse"))
    crew.play(failing=["1"])
    each_of(["a", "b"], task="export")

    rerun(crew, run)

    assert crew.play() == ["0", "1"]


def test_a_rerun_gives_no_item_the_parameters_of_the_first(crew):
    define("export", params={"customer": {"type": "string"}})
    run = crew.start(each_of(["a", "b"], task="export", params={"customer": "${TICKWORK_ITEM}"}))
    crew.play(failing=["1"])
    each_of(["a", "b"], task="export")

    rerun(crew, run)

    assert "TICKWORK_PARAM_CUSTOMER" not in crew.variables("1")


def test_parameters_cannot_multiply_a_list_without_bound(crew):
    define("export", params={"text": {"type": "string"}})
    run = crew.start(listed(task="export", params={"text": "${TICKWORK_ITEM}" * 250}))
    send_list(crew.executing["list"], "items", ("x" * 30_000 + "\n") * 10)
    crew.end("list")

    assert "of all its items would take more than 64" in child(run, "each").reason


def test_each_item_asks_under_its_own_name_and_keeps_its_place_meanwhile(crew):
    workflow(ASK_AND_SHIP, "deploy", concurrency=None)
    run = crew.start(each_of(["eu", "us"], task="deploy", max_parallel=1))
    assert states(child(run, "each")) == {"0": "running", "1": "waiting"}
    decide(item(run, 0))
    crew.play()
    decide(item(run, 1), approves=False)

    asked = Alert.objects.filter(event="approval").order_by("pk").values_list("summary", flat=True)
    assert list(asked) == [f"flow waits for approval at step ask for {x}" for x in ("eu", "us")]
    again = rerun(crew, run)
    assert (item(again, 0).is_kept, states(item(again, 1))["ask"]) == (True, "waiting")


def test_a_retry_does_not_start_an_item_that_someone_stopped(crew):
    run = crew.start(workflow([step("each", for_each=[1, 2])], retries=1, retry_delay=0))
    control.stop(item(run).pk, by="ann", now=database_now())
    crew.end("0", ending="stopped")

    assert (crew.play(), fresh(run).state, fresh(run).attempt_count) == (["1"], "failed", 1)


def test_a_clean_up_has_time_for_each_of_its_items(crew):
    tidy = step("each", "work", for_each=[1, 2, 3], max_parallel=1, when="always")
    run, start = crew.start(workflow([step("work"), tidy])), database_now()
    control.stop(run.pk, by="ann", now=start)
    crew.end("work", ending="stopped")
    parent_checks.time_out_workflows(start)
    crew.end("0")
    Run.objects.filter(pk=item(run).pk).update(finished_at=start + timedelta(minutes=8))

    parent_checks.time_out_workflows(start + timedelta(minutes=17))
    assert child(run, "each").wanted == "running"
    parent_checks.time_out_workflows(start + timedelta(minutes=19))
    assert child(run, "each").wanted == "stopped"


def test_all_that_an_item_executes_has_a_fault_that_stops_only_a_node_of_1_0(crew):
    steps = [step("first"), step("second", **{"if": {"go": True}})]
    workflow(steps, "export", params={"go": {"type": "boolean", "default": True}})
    run = crew.start(each_of(["a"], step("plain"), task="export"))

    for each in (item(run), *item(run).children.all()):
        assert "cannot set TICKWORK_ITEM" in each.fault
    assert [crew.variables(name)["TICKWORK_ITEM"] for name in ("first", "second")] == ["a", "a"]
    assert not child(run, "plain").fault


def test_a_step_that_was_just_left_out_is_not_said_to_wait(crew):
    steps = [
        step("list"),
        step("full", "list", **{"if": {"list.mode": "full"}}),
        step("check", "list full", **{"if": {"full.rows": 0}}),
    ]
    run = crew.start(workflow(steps))
    crew.end("list", outputs={"mode": "quick"})

    assert child(run, "check").reason.endswith("step full did not publish rows: it did not run")


def test_a_long_list_counts_for_the_stored_quota_until_its_run_expires(crew):
    project = make_project("default", quotas={"stored": 10_000})
    crew.start(listed())
    attempt = crew.executing["list"]
    for _ in range(2):  # The first answer may have been lost.
        send_list(attempt, "items", "é" * 3000)
    assert storage.used(project) == 6000
    storage.recount(project.pk)
    assert storage.used(project) == 6000
    with pytest.raises(OverQuota):
        send_list(attempt, "items", "x" * 10_001)

    with transaction.atomic():
        removal.remove_runs([attempt.run_id])

    assert storage.used(project) == 0
