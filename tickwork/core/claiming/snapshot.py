"""What a claim reads first, in one round trip: what its node has left, and who wants it."""

from typing import NamedTuple

from tickwork.core.claiming.request import ClaimRequest
from tickwork.core.projects import trust
from tickwork.core.sql import attempts as attempt_sql
from tickwork.core.sql import nodes as node_sql
from tickwork.core.sql import projects as project_sql
from tickwork.core.sql import queue as queue_sql
from tickwork.core.sql.attempts import InSlot
from tickwork.core.sql.batch import Batch
from tickwork.core.sql.nodes import Offer
from tickwork.core.sql.projects import Contender
from tickwork.core.sql.statements import for_update


class Snapshot(NamedTuple):
    offer: Offer
    contenders: list[Contender]
    attempts: list[InSlot]  # The node's open ones, and those that have ended since the last claim.
    only_definitions: list[int] | None = None  # If it may not take all.


def for_slots(request: ClaimRequest, *, may_wait: bool) -> Snapshot | None:
    """None if the node may take nothing, or if its row is busy and that may not be waited for."""
    node, batch = request.session_id, Batch()
    # Lock the node's row: a monitor that declares it crashed sees these attempts or prevents them.
    lock = for_update(skip_locked=not may_wait)
    offers = batch.add(node_sql.offer_of_node(node.node_id, node.incarnation, lock))
    contenders = batch.add(project_sql.contenders())
    attempts = batch.add(*attempt_sql.in_slots(node.node_id, request.state.shares.watched))
    batch.send()
    if not offers:
        return None
    if not offers[0].is_unprotected:
        return Snapshot(offers[0], contenders, attempts)
    suspects = queue_sql.superusers_definitions(request.targets).fetch()
    return Snapshot(offers[0], contenders, attempts, trust.claimable_definitions(suspects))


def for_parents(request: ClaimRequest) -> Snapshot | None:
    """They take no slot, and execute nothing themselves."""
    node, batch = request.session_id, Batch()
    offers = batch.add(node_sql.offer_of_node(node.node_id, node.incarnation, lock=""))
    contenders = batch.add(project_sql.contenders())
    batch.send()
    return Snapshot(offers[0], contenders, []) if offers else None
