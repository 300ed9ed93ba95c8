"""Keeping what a trigger measures of itself."""

from tickwork.core.db.database import retrying
from tickwork.core.models import NodeReading


@retrying
def last_of(node_id: int) -> NodeReading:
    return NodeReading.objects.filter(pk=node_id).first() or NodeReading(node_id)


@retrying
def save(reading: NodeReading) -> None:
    """It holds totals and not increments, so saving it twice does no harm."""
    reading.save()
