"""Which life of a node a call comes from. It ends when the node's runner does."""

from dataclasses import dataclass

from django.db.models import QuerySet

from tickwork.core.models import Node, NodeState


@dataclass(frozen=True)
class SessionId:
    node_id: int
    incarnation: str

    @property
    def row(self) -> QuerySet[Node]:
        """The node's row, for as long as this incarnation is alive."""
        return Node.objects.filter(
            pk=self.node_id, incarnation=self.incarnation, state=NodeState.ALIVE
        )
