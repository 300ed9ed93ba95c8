"""Saving refuses a workflow with a step that can never run, and no other."""

import random
import re
from itertools import product

import pytest

from tests.support.domain import fresh
from tests.tickwork.core.runs.workflows.support import Crew, states, step, workflow
from tickwork.common.errors import Invalid
from tickwork.core.models import Definition
from tickwork.spec.steps import MAX_STEPS, never_runs

FETCH = [step("fetch"), step("alarm", "fetch", when="failure")]


def test_a_step_after_a_step_and_its_handler_is_refused_with_what_to_write(project):
    with pytest.raises(Invalid, match=r"'load' can never run.*'alarm'.*'fetch'.*`when: always`"):
        workflow([*FETCH, step("load", "fetch alarm")])


@pytest.mark.parametrize(
    "rest",
    [
        [step("load", "fetch alarm", when="always")],
        [step("load", "fetch"), step("note", "alarm")],
        [step("b"), step("either", "fetch b", when="failure"), step("load", "fetch either")],
        [step("tidy", "fetch", when="always"), step("load", "tidy alarm")],
    ],
)
def test_what_can_run_is_accepted(project, rest):
    assert workflow([*FETCH, *rest]).pk


def test_a_stored_workflow_with_such_a_step_still_runs(project):
    task = workflow([*FETCH, step("load", "fetch alarm", when="always")])
    stored = task.definition.json.replace('"always"', '"success"')
    Definition.objects.filter(pk=task.definition_id).update(json=stored)
    crew = Crew()

    run = crew.start(fresh(task))
    crew.play()

    assert states(run) == {"fetch": "succeeded", "alarm": "skipped", "load": "skipped"}


def steps_that_can_run(after, when):
    """By trying every way in which the steps could end. They are in order."""
    ran = set()
    for endings in product(("succeeded", "failed"), repeat=len(after)):
        outcome = {}
        for name, ending in zip(after, endings, strict=True):
            before = {outcome[each] for each in after[name]}
            runs = {"success": before <= {"succeeded"}, "failure": "failed" in before}
            if runs.get(when[name], True):
                ran.add(name)
                outcome[name] = ending
            else:
                outcome[name] = "failed" if "failed" in before else "skipped"
    return ran


def test_it_agrees_with_trying_every_outcome():
    chance, refused = random.Random(14), 0
    for _ in range(1500):
        after, when = {}, {}
        for name in "abcdefg"[: chance.randint(2, 7)]:
            after[name] = chance.sample(list(after), min(len(after), chance.randint(0, 3)))
            kinds = ["success"] * 3 + ["always"] + ["failure"] * 2 * bool(after[name])
            when[name] = chance.choice(kinds)

        never = after.keys() - steps_that_can_run(after, when)
        problem = never_runs(after, when)

        assert bool(problem) == bool(never), (after, when)
        assert not problem or re.match("Step '(.)'", problem)[1] in never, (after, when)
        refused += bool(problem)
    assert 100 < refused < 1400


def test_the_largest_workflow_is_checked_to_its_end():
    names = [f"s{number}" for number in range(MAX_STEPS - 2)]
    after = {name: names[max(0, place - 9) : place] for place, name in enumerate(names)}
    after |= {"alarm": ["s0"], "last": [names[-1], "alarm"]}
    when = dict.fromkeys(after, "success") | {"alarm": "failure"}

    assert never_runs(after, when).startswith("Step 'last' can never run")
