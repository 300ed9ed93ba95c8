"""Which nodes may claim a queued run, as one string that an index can hold."""

from collections.abc import Sequence

from tickwork.core.models import Run
from tickwork.spec.kinds import RunKind
from tickwork.spec.run_options import RunOptions
from tickwork.spec.steps import inheritance
from tickwork.spec.task import TaskSpec

ANY_NODE = "any:"


def of_spec(spec: TaskSpec) -> str:
    kind = RunKind.of(spec)
    if kind is RunKind.WORKFLOW:
        return ANY_NODE
    if kind is RunKind.BROADCAST:
        return f"all:{spec.group}"
    return of_job(spec)


def job_of_events(spec: TaskSpec) -> RunOptions:
    """It says where files and boots are looked for, and as whom. A workflow's is its steps' own."""
    return RunOptions.model_construct(**inheritance(spec, spec.defaults)) if spec.steps else spec


def of_events(spec: TaskSpec) -> str:
    return of_job(job_of_events(spec))


def of_job(job: RunOptions) -> str:
    return f"node:{job.node}" if job.node else f"group:{job.group}"


def of_run(run: Run) -> str:
    if run.is_node_run:
        return f"node:{run.step}"
    own = of_spec(run.definition.spec)
    if run.event_node and takes_a_slot(own):
        return f"node:{run.event_node}"
    if run.attempt_count and run.task:
        # A retry keeps its definition, but follows its task away from a node that has gone.
        present = of_spec(run.task.spec)
        return present if takes_a_slot(own) and takes_a_slot(present) else own
    return own


def takes_a_slot(target: str) -> bool:
    return target.startswith(("node:", "group:"))


def node_of(target: str) -> str | None:
    """The one node that it names, if it does."""
    kind, _, name = target.partition(":")
    return name if kind == "node" else None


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


def where(target: str) -> str:
    """Of a target that takes a slot: "in group db", or "on node db-1"."""
    kind, _, name = target.partition(":")
    return f"{'in' if kind == 'group' else 'on'} {kind} {name}"
