"""What a workflow's definition may be."""

import pytest

from tests.support.domain import define, fresh
from tests.tickwork.core.runs.workflows.support import DIAMOND, step, workflow
from tickwork.common.errors import Conflict, Invalid
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import tasks
from tickwork.core.models import Definition, Task
from tickwork.spec.task import read_task


def chain(length):
    return [step(f"s{n}", f"s{n - 1}" if n else "") for n in range(length)]


def refusal(steps, **fields):
    with pytest.raises(Invalid) as refused:
        workflow(steps, **fields)
    return refused.value.problems


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([step("a", "c"), step("b", "a"), step("c", "b")], "a -> b -> c -> a"),
        ([step("a", "a")], "a -> a"),
        ([step("a", "nope")], "Step 'a': there is no step 'nope'"),
        ([step("a"), step("a")], "Two steps are named 'a'"),
        ([], "at least 1"),
        ([{"name": "a"}], "Step 'a': command: Give one of"),
        ([step("a", timeout="soon")], "Item 1, timeout: "),
        ([step("a", retrys=1)], "Item 1, retrys: Unknown field. Did you mean retries?"),
        ([step("a", cron="* * * * *")], "Item 1, cron: Unknown field"),
        ([step("a", steps=[step("b")])], "Item 1, steps: Unknown field"),
        ([step("a", when="failure")], "would never run"),
        ([step("a", params={"x": 1})], "`params` goes with `task`"),
        ([step("a", task="job", retries=1)], "leave retries out"),
        ([step("a", task="nope")], "There is no task named 'nope'"),
        ([step("a", command=None, script="nope.sh")], "There is no script named 'nope.sh'"),
        ([step("a", task="flow")], "flow -> flow"),
        (chain(5001), "at most 5000"),
        ([step(f"s{n}", command="x" * 30_000) for n in range(80)], "at most 2 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_workflow_is_refused_with_its_cause(project, steps, words):
    assert words in refusal(steps)["steps"]
    assert not Task.objects.exists()
    assert not Definition.objects.exists()


def test_a_cycle_through_five_thousand_steps_is_found_and_shown_in_short(project):
    problem = refusal([step("s0", "s4999"), *chain(5000)[1:]])["steps"]

    assert "s0 -> s1 -> s2" in problem
    assert problem.endswith("... -> s4999 -> s0")


def test_too_many_edges_are_refused(project):
    first = [f"a{n}" for n in range(230)]
    steps = [*map(step, first), *(step(f"b{n}", " ".join(first)) for n in range(230))]

    assert "at most 50,000" in refusal(steps)["steps"]


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"command": "true"}, "command"),
        ({"broadcast": True}, "broadcast"),
        ({"args": ["x"]}, "args"),
    ],
)
def test_a_workflow_has_no_other_routine(fields, field):
    with pytest.raises(Invalid) as refused:
        read_task({"name": "flow", "steps": DIAMOND, **fields})

    assert list(refused.value.problems) == [field]


def test_a_workflow_may_not_reach_itself_through_other_tasks(project):
    define("a")
    workflow([step("s", task="a")], "c")
    workflow([step("s", task="c")], "b")

    assert "a -> b -> c -> a" in refusal([step("s", task="b")], name="a")["steps"]


def test_a_task_cannot_be_deleted_while_a_workflow_names_it(project):
    define("job")
    workflow([step("s", task="job")])

    with pytest.raises(Conflict, match="still used by these tasks: flow"):
        tasks.delete(project, "job", by="ada", now=database_now())
    tasks.delete(project, "flow", by="ada", now=database_now())
    tasks.delete(project, "job", by="ada", now=database_now())


def test_a_step_takes_its_options_from_itself_then_defaults_then_the_workflow(project):
    task = workflow(
        [step("plain"), step("own", retries=0, group="gpu", env={"B": "own"})],
        node="n1",
        priority=8,
        timeout=100,
        retries=9,
        env={"A": "flow", "B": "flow"},
        defaults={"retries": 2, "env": {"C": "default"}},
    )

    plain, own = (task.definition.steps.get(step=name).spec for name in ("plain", "own"))
    assert (plain.retries, plain.timeout, plain.priority, plain.node) == (2, None, 8, "n1")
    assert (own.retries, own.group, own.node) == (0, "gpu", None)
    assert own.env == {"A": "flow", "B": "own", "C": "default"}


def test_giving_a_step_its_default_value_is_a_change_and_saving_it_again_is_not(project):
    task = workflow([step("a")], defaults={"retries": 2})
    tasks.save(project, task.spec.model_dump(mode="json"), by="ada", now=database_now())
    assert fresh(task).definition.number == 1

    assert workflow([step("a", retries=0)], defaults={"retries": 2}).definition.number == 2


def test_what_steps_inherit_counts_toward_their_limits(project):
    full = {f"V{n}": "" for n in range(1000)}

    assert "with what it inherits" in refusal([step("a", env={"MORE": ""})], env=full)["steps"]
    assert "at most 8 MiB" in refusal(chain(5000), defaults={"stdin": "x" * 200_000})["steps"]


def test_large_steps_are_stored_whole(project):
    task = workflow(chain(30), defaults={"stdin": "é" * 100_000})

    assert [len(row.spec.stdin) for row in task.definition.steps.all()] == [100_000] * 30


@pytest.mark.parametrize("end_at", ["8999-12-31T23:59:59", "1971-01-01T00:00:00+05:00"])
def test_a_time_that_leaves_the_years_once_in_utc_is_refused(project, end_at):
    assert "In UTC" in refusal(DIAMOND, end_at=end_at, timezone="America/New_York")["end_at"]
