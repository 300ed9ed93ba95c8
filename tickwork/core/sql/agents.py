"""Recognising agents, which every one of their calls needs."""

from collections.abc import Collection
from typing import NamedTuple

from tickwork.core.sql.statements import fetch, placeholders


class Identity(NamedTuple):
    node_id: int
    name: str
    upgrade_to: str  # The version that it is asked to become; else empty.


def in_force(digests: Collection[str]) -> dict[str, Identity]:
    """By the digest of their credential, those that were not revoked."""
    if not digests:
        return {}
    sql = (
        "SELECT a.digest, n.id, n.name, n.upgrade_to FROM tickwork_agent a JOIN tickwork_node n "
        f"ON n.id = a.node_id WHERE a.digest IN {placeholders(list(digests))} "
        "AND n.revoked_at IS NULL"
    )
    return {digest: Identity(*rest) for digest, *rest in fetch(sql, *digests)}
