"""The gateway as agents get it: it takes less on trust, and writes many heartbeats at once."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from settings.environment import Timing
from tickwork.common.errors import Outage
from tickwork.core.db.clock import database_now
from tickwork.core.db.database import id_list, retrying, transactional
from tickwork.core.gateway.agents import credentials
from tickwork.core.gateway.log_room import LogRoom
from tickwork.core.gateway.service import NodeGateway
from tickwork.core.models import Event, EventKind, JournalCursor, Node, NodeKind, NodeState
from tickwork.core.sql import bulk, compatibility
from tickwork.core.sql import file_watches as watch_sql
from tickwork.core.sql.agents import Identity
from tickwork.core.sql.statements import is_mysql, send
from tickwork.protocol import Beat, LogBatch, Registration, Welcome
from tickwork.wire import AgentGrant

MOST_CRASHES = 10
CRASHES_COUNT_FOR = timedelta(minutes=2)

_BEAT = ("beats", "beat_at", "lease", "mismatch", "load_average", "disk_free", "disk_size")


class AgentGateway(NodeGateway):
    kind = NodeKind.AGENT

    def __init__(self, identity: Identity, timing: Timing) -> None:
        super().__init__(identity.name, timing)
        self._node_id = identity.node_id
        self._log_room = LogRoom(identity.node_id)
        self._journal = ""

    def register(self, registration: Registration) -> Welcome:
        """A new session may crash the last one, and every crash sends alerts."""
        if _is_crashing_in_a_loop(self._name, registration.session, self.clock()):
            raise Outage(f"Node {self._name} has crashed {MOST_CRASHES} times in a few minutes.")
        return super().register(registration)

    def append_logs(self, batch: LogBatch) -> None:
        super().append_logs(replace(batch, chunks=self._log_room.fit(batch.chunks)))
        if batch.after.journal != self._journal:
            _forget_other_journals(self._node_id, batch.after.journal)
            self._journal = batch.after.journal


@retrying
def _is_crashing_in_a_loop(name: str, session: str, now: datetime) -> bool:
    alive = Node.objects.filter(name=name, state=NodeState.ALIVE, crashes__gte=MOST_CRASHES)
    crashes = Event.objects.filter(
        kind=EventKind.NODE_CRASHED, subject=f"node:{name}", created_at__gt=now - CRASHES_COUNT_FOR
    )
    return alive.exclude(incarnation=session).exists() and crashes.count() >= MOST_CRASHES


@retrying
def _forget_other_journals(node_id: int, journal: str) -> None:
    """Or an agent could add rows without end. One that comes back is only shipped again."""
    own = JournalCursor.objects.filter(pk__startswith=JournalCursor.key(node_id, ""))
    for cursor in own.exclude(pk=JournalCursor.key(node_id, journal)):
        cursor.delete()


@retrying
def confirmed_identities(given: Collection[str]) -> dict[str, Identity]:
    """Safe to refuse an agent by. A stale replica may not know it, and refuses a lock."""
    if is_mysql():  # SQLite has no replica, and a stranger must not take its one lock.
        send("SELECT id FROM tickwork_agent WHERE id = 0 FOR UPDATE")
    return credentials.authenticate_all(given)


@transactional
def beat_all(beats: Sequence[tuple[Identity, Beat]], timing: Timing) -> list[AgentGrant | None]:
    """`Gateway.heartbeat` for many. None stands for a session that is not alive."""
    alive = Node.objects.filter(
        pk__in=id_list(agent.node_id for agent, _ in beats), state=NodeState.ALIVE, revoked_at=None
    )
    locked = alive.select_for_update().only("incarnation", "beats", "lease").order_by("pk")
    by_session = {(node.pk, node.incarnation): node for node in locked}
    now, own_mismatch = database_now(), compatibility.mismatch()
    watches = watch_sql.tokens([agent.name for agent, _ in beats])
    beating: dict[int, Node] = {}

    def grant(agent: Identity, beat: Beat) -> AgentGrant | None:
        if not (node := by_session.get((agent.node_id, beat.session))):
            return None
        beating[node.pk] = node
        node.beats, node.beat_at, node.lease = node.beats + 1, now, max(node.lease, timing.lease)
        node.mismatch, node.load_average = beat.mismatch or own_mismatch, beat.load_average
        node.disk_free, node.disk_size = beat.disk_free, beat.disk_size
        return AgentGrant(
            timing.lease,
            timing.heartbeat,
            now.timestamp(),
            node.mismatch,
            watches.get(agent.name, ""),
            agent.upgrade_to,
        )

    grants = [grant(agent, beat) for agent, beat in beats]
    bulk.update(list(beating.values()), _BEAT)
    return grants
