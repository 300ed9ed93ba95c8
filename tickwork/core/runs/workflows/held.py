"""The steps that an operator keeps from starting, by a hold or by draining their nodes."""

from collections.abc import Collection
from functools import cached_property

from django.db.models import Q

from tickwork.core.db.indexes import along
from tickwork.core.models import Attempt, Hold, Node, NodeState, Run, RunState, Stage
from tickwork.core.sql import targets
from tickwork.spec.resources import Resources


class Held:
    def __init__(self) -> None:
        self.is_on_hold = Hold.objects.exists()

    @cached_property
    def runs(self) -> set[int]:
        """The queued steps that are kept from starting, and the workflows that they are part of."""
        taking_nothing = Node.objects.listed().filter(Q(drained=True) | Q(leaving=True))
        if not (self.is_on_hold or taking_nothing.exists()):
            return set()
        parent_of = dict(Attempt.objects.open().of_parents().values_list("run", "run__parent"))
        found: set[int] = set()
        for step, parent in self._held_steps(parent_of):
            found.add(step)
            while parent and parent not in found:
                found.add(parent)
                parent = parent_of.get(parent, 0)
        return found

    def _held_steps(self, parent_ids: Collection[int]) -> list[tuple[int, int]]:
        steps = along("runs_of_parent", Run.objects.filter(parent__in=parent_ids))
        queued = steps.filter(state=RunState.QUEUED, entry__stage__in=[Stage.READY, Stage.PARKED])
        place = (
            "entry__target",
            "entry__user",
            "entry__capability",
            "entry__millicpus",
            "entry__memory",
        )
        rows = list(queued.values_list("pk", "parent", *place))
        nodes = list(Node.objects.listed().prefetch_related("groups"))
        closed = {
            (target, user, capability, *amount)
            for target, user, capability, *amount in {row[2:] for row in rows}
            if self.is_on_hold or _are_draining(nodes, target, user, Resources(*amount), capability)
        }
        return [row[:2] for row in rows if row[2:] in closed]


def _are_draining(
    nodes: list[Node], target: str, user: str, amount: Resources, capability: str
) -> bool:
    """Of the nodes that could take such a run. Drained ones may be shut down, as for an upgrade."""
    fit = [
        node
        for node in nodes
        if target in targets.executed_by(node.name, node.group_names)
        or target in targets.opened_by(node.group_names)
        if amount.fits(node.offer) and (not user or user in node.allowed_users)
        if node.has(capability)
    ]
    if alive := [node for node in fit if node.state == NodeState.ALIVE]:
        return all(node.status == "draining" for node in alive)
    return bool(fit) and all(node.drained for node in fit)
