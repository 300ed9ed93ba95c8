"""What the database says that a node should be executing."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, cast

from tickwork.core.cluster.session import SessionId
from tickwork.core.db.database import retrying, transactional
from tickwork.core.models import Attempt, Node
from tickwork.core.sql import attempts as attempt_sql
from tickwork.protocol import Wanted


class Difference(NamedTuple):
    wanted: dict[str, Wanted]
    revoked: list[str]  # The node has them, and must kill them.
    lacking: Sequence[Attempt]  # They are its own, and it does not have them.


def reconcile(session_id: SessionId, held: Collection[str]) -> Difference:
    if (wanted := wanted_states(session_id)).keys() == set(held):
        return Difference(wanted, [], [])
    wanted = confirmed_states(session_id)
    closed, lacking = set(held) - wanted.keys(), wanted.keys() - set(held)
    # The shipper may have found a result in the journal, and the runner's report follows.
    revoked = closed - _with_results(session_id.node_id, closed)
    return Difference(wanted, sorted(revoked), load(session_id.node_id, lacking))


@retrying
def wanted_states(session_id: SessionId) -> dict[str, Wanted]:
    """The state that each open attempt should be in, by its token."""
    states = attempt_sql.wanted_of_node(session_id.node_id, session_id.incarnation)
    return cast(dict[str, Wanted], states)


@transactional
def confirmed_states(session_id: SessionId) -> dict[str, Wanted]:
    """`wanted_states`, safe to start or kill by: it takes a lock, which a stale replica refuses."""
    list(Node.objects.select_for_update().filter(pk=session_id.node_id).values_list("pk"))
    return wanted_states(session_id)


@retrying
def _with_results(node_id: int, tokens: Collection[str]) -> set[str]:
    ended = Attempt.objects.filter(token__in=tokens, node=node_id, cpu_seconds__isnull=False)
    return set(ended.values_list("token", flat=True))


@retrying
def load(node_id: int, tokens: Collection[str]) -> list[Attempt]:
    """Those of these attempts that are the node's, with all that is needed to start them."""
    related = ("run__definition", "script_version__script", "script_version__blob")
    attempts = Attempt.objects.filter(token__in=tokens, node=node_id)
    return list(attempts.select_related(*related).order_by("pk"))
