"""A node's session, which lasts as long as its runner. The column `incarnation` holds its id."""

from dataclasses import dataclass

from django.db.models import QuerySet

from tickwork.core.models import Node, NodeState


@dataclass(frozen=True)
class SessionId:
    node_id: int
    incarnation: str

    @property
    def row(self) -> QuerySet[Node]:
        """The node's row, for as long as this session is alive."""
        return Node.objects.filter(
            pk=self.node_id, incarnation=self.incarnation, state=NodeState.ALIVE
        )
