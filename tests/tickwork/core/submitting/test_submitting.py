"""One-off runs, `after`, batches and parameters."""

from datetime import timedelta

import pytest

from tests.support.domain import PaperNode, define, fresh, request_run
from tests.tickwork.core.runs.workflows.support import DIAMOND, Crew, reason_of
from tickwork.common.errors import Conflict, Invalid, Unstartable
from tickwork.core import queue
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import tasks
from tickwork.core.gateway import environment
from tickwork.core.models import Definition, Project, Run
from tickwork.core.runs import control
from tickwork.core.submitting import requests

PARAMS = {
    "day": {"required": True},
    "size": {"type": "integer", "default": 10},
    "rate": {"type": "number"},
    "dry": False,
    "zone": {"choices": ["eu", "us"], "default": "eu"},
}


def submit(key=None, **fields):
    data = fields if {"task", "steps"} & fields.keys() else {"command": "true", **fields}
    return requests.submit(Project.named("default"), data, by="ada", now=database_now(), key=key)[0]


def batch(items, key=None):
    project, now = Project.named("default"), database_now()
    return requests.submit_batch(project, {"runs": items}, by="ada", now=now, key=key)


def param_variables(attempt):
    found = environment.variables(attempt, "node-1").items()
    return {n.removeprefix("TICKWORK_PARAM_"): v for n, v in found if "_PARAM_" in n}


def test_a_one_off_run_has_its_options_and_no_task(project):
    node = PaperNode()
    run = submit(retries=1, retry_delay=0, params={"n": 3, "text": "$(reboot)"})

    [first] = node.claim()
    assert param_variables(first) == {"N": "3", "TEXT": "$(reboot)"}
    node.finish(first, exit_code=1)
    node.finish(node.claim()[0])

    assert (fresh(run).state, run.task) == ("succeeded", None)
    again, _ = requests.rerun(run.pk, by="ada", now=database_now())
    assert (again.definition_id, again.params) == (run.definition_id, run.params)


def test_a_one_off_run_may_be_a_workflow(project):
    run, crew = submit(steps=DIAMOND, params={"n": 1}), Crew()
    crew.take()

    assert param_variables(crew.executing["a"]) == {"N": "1"}
    assert crew.play() == ["a", "b", "c", "d"]
    assert fresh(run).state == "succeeded"


def test_urgent_dependent_and_independent_work_share_one_order(project):
    node = PaperNode()
    first = submit()
    [attempt] = node.claim()
    dependent = submit(after=[first.pk])
    plain = submit(task=define().name)
    idle = submit(priority=0)
    urgent = submit(priority=9, after=[first.pk])

    node.finish(attempt)

    order = [node.claim(1)[0].run_id for _ in range(4)]
    assert order == [urgent.pk, dependent.pk, plain.pk, idle.pk]


def test_a_run_waits_for_those_it_comes_after_and_then_for_its_time(project):
    node, start = PaperNode(), database_now() + timedelta(hours=1)
    done, pending = submit(), submit()
    first, second = node.claim()
    node.finish(first)

    run = submit(after=[done.pk, pending.pk, pending.pk], not_before=start.isoformat())
    assert (fresh(run).state, reason_of(run)) == ("waiting", f"waiting for run {pending.pk}")
    node.finish(second, outputs={"rows": "7"})
    assert node.claim() == []
    queue.release_delayed(start)

    assert environment.variables(node.claim()[0], "node-1")["TICKWORK_INPUT_ROWS"] == "7"


def test_a_withdrawn_run_skips_the_whole_line_behind_it(project):
    first = submit()
    second = submit(after=[first.pk])
    third = submit(after=[second.pk])

    control.withdraw(first.pk, by="ada", now=database_now())

    too_late = submit(after=[third.pk])
    assert [(run.state, run.reason) for run in map(fresh, (first, second, third, too_late))] == [
        ("stopped", "withdrawn by ada"),
        ("skipped", f"run {first.pk} was stopped"),
        ("skipped", f"run {second.pk} was skipped"),
        ("skipped", f"run {third.pk} was skipped"),
    ]


def test_a_run_that_has_started_cannot_be_withdrawn(project):
    run = submit()
    PaperNode().claim()

    with pytest.raises(Conflict, match="has started"):
        control.withdraw(run.pk, by="ada", now=database_now())
    assert fresh(run).wanted == "running"


def test_deleting_a_task_ends_the_runs_that_waited_for_its_own(project):
    dependant = submit(after=[request_run(define()).pk])

    tasks.delete(project, "job", by="ada", now=database_now())

    assert fresh(dependant).state == "skipped"


def test_a_run_of_another_project_cannot_be_waited_for(project):
    other = Project.objects.create(name="other")
    theirs, _ = requests.submit(other, {"command": "true"}, by="eve", now=database_now())

    with pytest.raises(Invalid, match=f"after: There is no run {theirs.pk}"):
        submit(after=[theirs.pk])


def test_a_batch_of_a_thousand_keeps_its_order_and_is_made_once(project):
    define()
    items = [{"command": "true", "params": {"n": n}} for n in range(999)] + [{"task": "job"}]

    runs, is_new = batch(items, key="k")
    repeated, is_new_again = batch(items, key="k")

    assert [run.params.get("n") for run in repeated] == [*range(999), None]
    assert (runs, is_new, is_new_again) == (repeated, True, False)
    assert Definition.objects.count() == 2
    with pytest.raises(Invalid, match="different request"):
        batch(items[1:], key="k")


@pytest.mark.parametrize(
    ("items", "words"),
    [
        ([{"command": "true"}, {"task": "nope"}], "Item 2, task: There is no task"),
        ([{"command": "true"}, {"script": "nope"}], "Item 2, script: There is no script"),
        ([{"command": "true"}, {"command": "x", "after": [99]}], "Item 2, after: There is no run"),
        ([{"command": "true", "cron": "* * * * *"}], "Item 1, cron: Unknown field"),
        ([{"command": "true"}] * 1001, "at most 1000"),
        ([], "at least 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_batch_is_all_or_none(project, items, words):
    with pytest.raises(Invalid) as refusal:
        batch(items, key="k")

    assert words in refusal.value.problems["runs"]
    assert not Run.objects.exists()
    assert not Definition.objects.exists()


def test_parameters_arrive_as_typed_with_their_defaults(project):
    request_run(define(params=PARAMS), params={"day": "a b; c", "size": "+07", "rate": "1e-3"})

    assert param_variables(PaperNode().claim()[0]) == {
        "DAY": "a b; c",
        "SIZE": "+07",
        "RATE": "1e-3",
        "DRY": "false",
        "ZONE": "eu",
    }


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({}, "day is required"),
        ({"day": "x", "sise": 1}, "no parameter 'sise'"),
        ({"day": "x", "size": 1.5}, "size: '1.5' is not a whole number"),
        ({"day": "x", "size": True}, "size: 'true' is not a whole number"),
        ({"day": "x", "rate": "nan"}, "rate: 'nan' is not a number"),
        ({"day": "x", "rate": float("inf")}, "Give text"),
        ({"day": "x", "dry": 1}, "dry: '1' is not true or false"),
        ({"day": "x", "zone": "mars"}, "Choose from: eu, us"),
        ({"day": "a\0"}, "no NUL"),
        ({"day": ["x"]}, "Give text"),
    ],
)
def test_a_bad_value_is_refused_by_name(project, given, words):
    define(params=PARAMS)

    with pytest.raises(Invalid) as refusal:
        submit(task="job", params=given)

    assert words in refusal.value.problems["params"]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"params": {"n": {"type": "integer", "default": "x"}}}, "not a whole number"),
        ({"params": {"n": {"choices": [1, 2], "default": 3}}}, "Choose from: 1, 2"),
        ({"params": {"n": {"required": True, "default": 3}}}, "cannot have a default"),
        ({"params": {"n": 1, "N": 2}}, "differ only in case"),
        ({"params": {"a-b": 1}}, "cannot name a variable"),
        ({"params": {"n": {"required": True}}, "every": 60}, "n needs a default"),
    ],
)
def test_a_bad_declaration_is_refused(project, fields, words):
    with pytest.raises(Invalid) as refusal:
        define(**fields)

    assert words in refusal.value.problems["params"]


def test_an_edit_does_not_let_a_queued_run_past_the_new_declarations(project):
    request_run(define(params={"zone": "eu"}), params={"zone": "mars"})
    define(params={"zone": {"choices": ["eu"]}})

    with pytest.raises(Unstartable, match="Choose from: eu"):
        param_variables(PaperNode().claim()[0])


@pytest.mark.parametrize("is_moved_first", [True, False])
def test_a_retry_follows_its_task_to_another_node(project, is_moved_first):
    old, new, options = PaperNode("old"), PaperNode("new"), {"retries": 1, "retry_delay": 0}
    run = request_run(define(node="old", **options))
    [attempt] = old.claim()

    if is_moved_first:
        define(node="new", **options)
    old.finish(attempt, exit_code=1)
    define(node="new", **options)

    assert [retry.run_id for retry in new.claim()] == [run.pk]
