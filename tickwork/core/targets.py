"""Which nodes may claim a queued run, as one string that an index can hold."""

from collections.abc import Sequence

from tickwork.core.models import Run
from tickwork.core.spec import TaskSpec

ANY_NODE = "any:"


def of_spec(spec: TaskSpec) -> str:
    if spec.steps is not None:
        return ANY_NODE
    if spec.broadcast:
        return f"all:{spec.group}"
    return f"node:{spec.node}" if spec.node else f"group:{spec.group}"


def of_run(run: Run) -> str:
    return of_spec(run.definition.spec) if run.shard is None else f"node:{run.step}"


def executed_by(node: str, groups: Sequence[str]) -> list[str]:
    """The targets whose runs this node takes into its slots."""
    return [f"node:{node}", *(f"group:{group}" for group in groups)]


def opened_by(groups: Sequence[str]) -> list[str]:
    """The targets whose parent runs it opens, which takes no slot."""
    return [ANY_NODE, *(f"all:{group}" for group in groups)]


def place(target: str) -> str:
    """The words that follow "node" in a sentence."""
    kind, _, name = target.partition(":")
    return {"any": "in the cluster", "node": f"named {name}"}.get(kind, f"in group {name}")
