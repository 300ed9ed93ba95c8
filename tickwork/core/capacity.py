"""Whether there are nodes and slots for queued work."""

from datetime import datetime

from django.db.models import Count

from tickwork.core import targets
from tickwork.core.models import Attempt, Node, NodeState


class Capacity:
    """A snapshot of the live nodes."""

    def __init__(self, now: datetime, *, count_silent: bool = False) -> None:
        alive = Node.objects.filter(state=NodeState.ALIVE).prefetch_related("groups")
        self._alive = {node.name: node for node in alive}
        self._nodes = [node for node in alive if count_silent or not node.is_silent(now)]
        self._busy = dict(Attempt.objects.open().values_list("node").annotate(Count("pk")))

    def lack_of_nodes(self, target: str, user: str) -> str:
        """Why no node would take such a run, even with a slot free; empty if one would."""
        place = targets.place(target)
        if not self._serving(target, ""):
            return f"no live node {place}"
        if not (nodes := self._serving(target, user)):
            return f"no live node {place} allows the user {user} (see --allow-user)"
        if all(node.status == "draining" for node in nodes):
            return f"every live node {place} is draining"
        return ""

    def lack_of_slots(self, target: str, user: str) -> str:
        kind, _, name = target.partition(":")
        has_room = any(self._busy.get(n.pk, 0) < n.slots for n in self.takers(target, user))
        if has_room or not targets.takes_a_slot(target):
            return ""
        return f"waiting for a free slot {'in' if kind == 'group' else 'on'} {kind} {name}"

    def takers(self, target: str, user: str) -> list[Node]:
        return [node for node in self._serving(target, user) if node.status != "draining"]

    def absence_of(self, node_name: str) -> str:
        """Why this node will take no run, short of a silence that may yet end; else empty."""
        if (node := self._alive.get(node_name)) is None:
            return f"node {node_name} has gone"
        return f"node {node_name} is draining" if node.status == "draining" else ""

    def _serving(self, target: str, user: str) -> list[Node]:
        return [
            node
            for node in self._nodes
            if target
            in targets.executed_by(node.name, node.group_names)
            + targets.opened_by(node.group_names)
            and (not user or user in node.allowed_users)
        ]
