"""The kinds of run. Code that treats them differently asks `Run.kind`, or `RunKind.of` a spec.

To add one, give it a member here, and a rule in `RunKind.of` if a definition asks for it, or in
`Run.kind` if a parent makes it. If it has children, add it to `has_children` and to `children`.
"""

from enum import StrEnum, auto

from tickwork.spec.task import Work


class RunKind(StrEnum):
    PLAIN = auto()  # A node executes it, and it has no parent.
    STEP = auto()  # A node executes it for a workflow.
    WORKFLOW = auto()  # Its children are its steps. It may itself be a step of another.
    BROADCAST = auto()  # It has a child for each node of a group. It too may be a step.
    NODE_RUN = auto()  # A broadcast's run on one node.
    # A step with `for_each`. Its definition is a workflow of that one step, and its children are
    # its items. Each of those has the kind that the step would have without `for_each`.
    FAN_OUT = auto()
    APPROVAL = auto()  # A step that a person decides. It has no attempt.
    KEPT = auto()  # A child that a rerun does not repeat. It stands for the run that succeeded.
    WATCHED = auto()  # It executes elsewhere, and only pings tell of it.

    @classmethod
    def of(cls, spec: Work) -> "RunKind":
        """The kind of a run of this definition that has no parent."""
        if getattr(spec, "ping", None):
            return cls.WATCHED
        if spec.steps is not None:
            return cls.WORKFLOW
        return cls.BROADCAST if spec.broadcast else cls.PLAIN

    @property
    def child_noun(self) -> str:
        return {RunKind.BROADCAST: "node", RunKind.FAN_OUT: "item"}.get(self, "step")

    @property
    def has_children(self) -> bool:
        """Whether children execute in its place, so that its own attempts are on no node."""
        return self in (RunKind.WORKFLOW, RunKind.BROADCAST, RunKind.FAN_OUT)
