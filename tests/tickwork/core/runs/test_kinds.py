import pytest

from tickwork.core.models import Definition, Run, RunState
from tickwork.spec.kinds import RunKind
from tickwork.spec.task import TaskSpec

PLAIN = {"command": "true"}
BROADCAST = {"command": "true", "broadcast": True}
WORKFLOW = {"steps": [{"name": "only", "command": "true"}]}
CHILD = {"parent_id": 1, "step": "only"}


def defined(work):
    return Definition(json=TaskSpec.model_validate({"name": "job", **work}).model_dump_json())


@pytest.mark.parametrize(
    ("work", "fields", "kind"),
    [
        (PLAIN, {}, RunKind.PLAIN),
        (PLAIN, CHILD, RunKind.STEP),
        (WORKFLOW, {}, RunKind.WORKFLOW),
        (WORKFLOW, CHILD, RunKind.WORKFLOW),
        (WORKFLOW, {**CHILD, "carries_on_id": 2}, RunKind.WORKFLOW),
        (BROADCAST, {}, RunKind.BROADCAST),
        (BROADCAST, CHILD, RunKind.BROADCAST),
        (BROADCAST, {**CHILD, "shard": 0}, RunKind.NODE_RUN),
        (WORKFLOW, {**CHILD, "carries_on_id": 2, "state": RunState.SUCCEEDED}, RunKind.KEPT),
    ],
)
def test_a_run_has_one_kind(work, fields, kind):
    assert Run(definition=defined(work), **fields).kind is kind


def test_the_kind_follows_a_new_definition():
    run = Run(definition=defined(PLAIN))
    assert not run.kind.has_children
    run.definition = defined(WORKFLOW)
    assert run.kind.has_children
