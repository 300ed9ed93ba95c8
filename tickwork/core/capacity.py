"""Whether there are nodes and slots for queued work."""

from datetime import datetime, timedelta

from django.db.models import Count

from tickwork.core import queue
from tickwork.core.models import Attempt, Node, NodeState


class Capacity:
    """A snapshot of the live nodes."""

    def __init__(self, now: datetime) -> None:
        alive = Node.objects.filter(state=NodeState.ALIVE).prefetch_related("groups")
        self._nodes = [n for n in alive if now - n.beat_at <= timedelta(seconds=n.lease)]
        self._busy = dict(Attempt.objects.open().values_list("node").annotate(Count("pk")))

    def lack_of_nodes(self, target: str, user: str) -> str:
        """Why no node would take such a run, even with a slot free; empty if one would."""
        kind, _, name = target.partition(":")
        place = f"in group {name}" if kind == "group" else f"named {name}"
        if not self._serving(target, ""):
            return f"no live node {place}"
        if not (nodes := self._serving(target, user)):
            return f"no live node {place} allows the user {user} (see --allow-user)"
        if all(node.status == "draining" for node in nodes):
            return f"every live node {place} is draining"
        return ""

    def lack_of_slots(self, target: str, user: str) -> str:
        nodes = [node for node in self._serving(target, user) if node.status != "draining"]
        if any(self._busy.get(node.pk, 0) < node.slots for node in nodes):
            return ""
        kind, _, name = target.partition(":")
        return f"waiting for a free slot {'in' if kind == 'group' else 'on'} {kind} {name}"

    def _serving(self, target: str, user: str) -> list[Node]:
        return [
            node
            for node in self._nodes
            if target in queue.targets_of(node.name, node.group_names)
            and (not user or user in node.allowed_users)
        ]
