"""Steps with an `if`."""

import pytest

from tests.support.domain import define, fresh, request_run
from tests.tickwork.core.runs.workflows.support import Crew, child, states, step, workflow
from tickwork.common.errors import Unstartable
from tickwork.core import queue
from tickwork.core.db.clock import database_now
from tickwork.core.models import Alert, Run
from tickwork.core.submitting import requests


def branch(name, after, condition, **fields):
    return step(name, after, **{"if": condition}, **fields)


FORK = [
    step("list"),
    branch("full", "list", {"list.mode": "full"}),
    step("archive", "full"),
    branch("quick", "list", {"list.mode": {"not_equal": "full"}}),
    step("join", "archive quick"),
    step("ship", "join"),
]


@pytest.fixture
def crew(project):
    return Crew()


def rerun(run):
    return requests.rerun(run.pk, by="ada", now=database_now())[0]


def ending(run, name):
    found = child(run, name)
    return found.state, found.cause, found.reason


def test_a_branch_that_is_not_taken_is_no_failure(crew):
    others = [step("alarm", "full", when="failure"), step("tidy", "archive", when="always")]
    run = crew.start(workflow(FORK + others))

    crew.end("list", outputs={"mode": "quick"})

    assert crew.variables("quick")["TICKWORK_INPUT_MODE"] == "quick"
    assert sorted(crew.play()) == ["join", "quick", "ship", "tidy"]
    why = "not taken, as list.mode is 'quick'; it runs only if list.mode is 'full'"
    assert ending(run, "full") == ("skipped", "condition", why)
    assert ending(run, "archive") == ("skipped", "condition", "step full was not taken")
    assert ending(run, "alarm") == ("skipped", "upstream", "nothing before it failed")
    assert (fresh(run).state, Alert.objects.count()) == ("succeeded", 0)


def test_a_join_does_not_run_when_the_taken_branch_fails(crew):
    run = crew.start(workflow(FORK))
    crew.end("list", outputs={"mode": "quick"})

    assert crew.play(failing=["quick"]) == ["quick"]

    assert ending(run, "join") == ("skipped", "upstream", "step quick failed")


@pytest.mark.parametrize(
    ("outputs", "why"),
    [
        ({"row": "1"}, "step a did not publish rows. Did you mean row?"),
        ({"rows": "many"}, "a.rows is 'many', which is not a number"),
    ],
)
def test_what_cannot_be_judged_fails_the_step(crew, outputs, why):
    steps = [step("a"), branch("b", "a", {"a.rows": {"greater": 0}}), step("c", "b")]
    run = crew.start(
        workflow([*steps, step("alarm", "c", when="failure")], defaults={"retries": 2})
    )

    crew.end("a", outputs=outputs)

    assert crew.play() == ["alarm"]
    reason = f"could not start: its `if` cannot be judged, as {why}"
    assert ending(run, "b") == ("failed", "start_error", reason)
    assert (fresh(run).state, Alert.objects.get().event) == ("failed", "failed")


@pytest.mark.parametrize(("force", "ran"), [(True, ["a", "b"]), (False, [])])
def test_a_first_step_can_depend_on_a_parameter(crew, force, ran):
    define("job")
    steps = [branch("a", "", {"params.force": "yes"}, task="job"), step("b", "a")]
    run = crew.start(workflow(steps, params={"force": False}), params={"force": force})

    assert crew.play() == ran
    assert fresh(run).state == "succeeded"


def test_a_rerun_keeps_what_follows_a_branch_that_is_not_taken_again(crew):
    run = crew.start(workflow(FORK))
    crew.end("list", outputs={"mode": "quick"})
    crew.play(failing=["ship"])

    second = rerun(run)
    assert crew.play(failing=["ship"]) == ["ship"]
    assert ending(second, "full") == ending(run, "full")
    workflow([FORK[0], branch("full", "list", {"list.mode": ["full", "quick"]}), *FORK[2:]])
    rerun(second)

    assert crew.play() == ["full", "archive", "join", "ship"]


def test_a_run_that_was_asked_for_after_a_step_that_is_not_taken_is_skipped(crew):
    run = crew.start(workflow(FORK))
    later = request_run(define("job"), after=[child(run, "list").pk, child(run, "full").pk])

    crew.end("list", outputs={"mode": "quick"})

    assert fresh(later).state == "skipped"


def test_a_step_that_was_queued_without_being_judged_does_not_start(crew):
    run = crew.start(workflow(FORK))
    Run.objects.filter(pk=child(run, "full").pk).update(state="queued", waiting_for=0)
    queue.enqueue([child(run, "full")], {}, database_now())
    crew.take()

    with pytest.raises(Unstartable, match="earlier release"):
        crew.variables("full")
    assert states(run)["archive"] == "waiting"
