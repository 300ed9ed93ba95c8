"""What the database says that a node should be executing."""

from collections.abc import Collection

from tickwork.core.cluster.session import SessionId
from tickwork.core.db.database import retrying, transactional
from tickwork.core.models import Attempt, Node
from tickwork.core.sql import attempts as attempt_sql


@retrying
def wanted_states(session_id: SessionId) -> dict[str, str]:
    """The state that each open attempt should be in, by its token."""
    return attempt_sql.wanted_of_node(session_id.node_id, session_id.incarnation)


@transactional
def confirmed_states(session_id: SessionId) -> dict[str, str]:
    """`wanted_states`, safe to start or kill by: it takes a lock, which a stale replica refuses."""
    list(Node.objects.select_for_update().filter(pk=session_id.node_id).values_list("pk"))
    return wanted_states(session_id)


@retrying
def with_results(tokens: Collection[str]) -> set[str]:
    """Those of these attempts whose end their node has reported."""
    ended = Attempt.objects.filter(token__in=tokens, cpu_seconds__isnull=False)
    return set(ended.values_list("token", flat=True))


@retrying
def load(tokens: Collection[str]) -> list[Attempt]:
    """These attempts, with all that is needed to start them."""
    related = ("run__definition", "script_version__script", "script_version__blob")
    return list(Attempt.objects.filter(token__in=tokens).select_related(*related).order_by("pk"))
