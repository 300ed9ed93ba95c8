"""Telling a dead node from a live one, by its heartbeats and this process's steady clock."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from django.conf import settings
from django.db.models import QuerySet

from tickwork.core.cluster import redis_beats, services, session
from tickwork.core.cluster.redis_link import RedisLink
from tickwork.core.db.database import OUTAGES, retrying
from tickwork.core.gateway import nodes
from tickwork.core.models import Node, NodeState

logger = logging.getLogger(__name__)

_WATCHED = (
    "name",
    "kind",
    "host",
    "revoked_at",
    "incarnation",
    "beats",
    "lease",
    "max_silence",
    "redis_id",
)


def margin(lease: float) -> float:
    """Time for a runner to act on a lease that has run out."""
    return max(1.0, lease / 5)


@dataclass
class _UnchangedTimer:
    """For how long a value has been seen not to change."""

    value: object = None
    seconds: float = 0.0

    def observe(self, value: object, watched: float) -> None:
        self.seconds = self.seconds + watched if value == self.value else 0.0
        self.value = value


@dataclass
class _GatewayTimer:
    """Counts the time in which agents could have beaten.

    Time counts only once a web node has vouched for it, by beating both before and after.
    """

    gateways: dict[str, datetime] = field(default_factory=dict)
    unconfirmed: float = 0.0

    def observe(self, gateways: dict[str, datetime], watched: float) -> float:
        """Return the seconds that count from now on."""
        before, self.gateways = self.gateways, gateways
        is_unbroken = gateways and gateways.keys() == before.keys()
        self.unconfirmed = self.unconfirmed + watched if is_unbroken else 0.0
        if gateways == before:
            return 0.0
        confirmed, self.unconfirmed = self.unconfirmed, 0.0
        return confirmed


@dataclass
class _FleetTimer:
    """Notices that the agents of several machines are all silent, as behind a dead proxy."""

    beats: dict[int, tuple[str, int]] = field(default_factory=dict)
    seconds: float = 0.0

    def is_cut_off(self, agents: list[Node], watched: float) -> bool:
        before, self.beats = self.beats, {a.pk: (a.incarnation, a.beats) for a in agents}
        self.seconds = self.seconds + watched if self.beats.items() <= before.items() else 0.0
        if len({agent.host for agent in agents}) < 2:  # One machine is more likely to have died.
            return False
        return self.seconds > min(agent.lease for agent in agents) / 3  # Two beats.


@dataclass
class _Heartbeats:
    database: _UnchangedTimer = field(default_factory=_UnchangedTimer)
    both: _UnchangedTimer = field(default_factory=_UnchangedTimer)
    while_served: _UnchangedTimer = field(default_factory=_UnchangedTimer)
    while_reached: _UnchangedTimer = field(default_factory=_UnchangedTimer)

    def agent_has_stopped(self, node: Node, watched: float, served: float, reached: float) -> bool:
        """Of the seconds in which a web node served, some agent could reach it in `reached`."""
        in_database = (node.incarnation, node.beats)
        self.database.observe(in_database, watched)
        # They may include time before the last beat, so alone they would not prove the lease over.
        self.while_served.observe(in_database, served)
        self.while_reached.observe(in_database, served if node.revoked_at else reached)
        silence = min(self.database.seconds, self.while_served.seconds) - margin(node.lease)
        if silence > max(node.lease, settings.TICKWORK_TIMING.max_silence):
            return True
        return min(silence, self.while_reached.seconds - margin(node.lease)) > node.lease

    def trigger_has_stopped(
        self, node: Node, beats: redis_beats.Beats | None, watched: float
    ) -> bool:
        in_database = (node.incarnation, node.beats)
        self.database.observe(in_database, watched)
        if not node.redis_id:
            return self.database.seconds > node.lease + margin(node.lease)
        if beats and beats.server_id == node.redis_id:
            self.both.observe((in_database, beats.of(node.name)), watched)
            if self.both.seconds > node.lease + margin(node.lease):
                return True
        return self.database.seconds > max(node.lease, node.max_silence) + margin(node.lease)


class CrashDetector:
    def __init__(self, link: RedisLink, steady: Callable[[], float], interval: float) -> None:
        self._link = link
        self._steady = steady
        self._longest_gap = 2 * interval
        self._heartbeats: dict[int, _Heartbeats] = {}
        self._gateways = _GatewayTimer()
        self._fleet = _FleetTimer()
        self._looked_at: float | None = None

    def skip_interval(self) -> None:
        """Do not count the time until the next look: the nodes may be unable to beat as well."""
        self._looked_at = None

    def look(self, now: datetime, *, only: str | None = None) -> list[Node]:
        """Declare the nodes crashed whose leases have surely run out; return them."""
        # From the end of one look to the start of the next, so a slow answer adds nothing.
        began = self._steady()
        watched = min(began - (self._looked_at or began), self._longest_gap)
        self.skip_interval()
        alive = Node.objects.filter(state=NodeState.ALIVE).only(*_WATCHED)
        found = _fetch(alive.filter(name=only) if only else alive)
        beats = redis_beats.read(self._link) if any(node.redis_id for node in found) else None
        gateways = services.gateways(now) if any(node.is_agent for node in found) else {}
        self._looked_at = self._steady()
        served = self._gateways.observe(gateways, watched)
        agents = [node for node in found if node.is_agent and not node.revoked_at]
        reached = 0.0 if self._fleet.is_cut_off(agents, watched) else served
        self._heartbeats = {node.pk: self._heartbeats.get(node.pk, _Heartbeats()) for node in found}

        def has_stopped(node: Node) -> bool:
            if node.is_agent:
                return self._heartbeats[node.pk].agent_has_stopped(node, watched, served, reached)
            return self._heartbeats[node.pk].trigger_has_stopped(node, beats, watched)

        return [node for node in filter(has_stopped, found) if _condemn(node, now)]


@retrying
def _fetch(rows: QuerySet[Node]) -> list[Node]:
    return list(rows.all())


def _condemn(node: Node, now: datetime) -> bool:
    session_id = session.SessionId(node.pk, node.incarnation)
    try:
        return nodes.declare_crashed(session_id, beats=node.beats, now=now)
    except OUTAGES:
        raise
    except Exception:
        logger.exception("Could not declare node %s crashed", node.name)  # The others still can be.
        return False
