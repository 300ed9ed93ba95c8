"""Admitting a node under its name, which another may still hold."""

import time
from datetime import datetime

from settings.environment import Timing
from tickwork.core.cluster.redis_link import shared_link
from tickwork.core.db.database import OUTAGES
from tickwork.core.gateway import liveness, nodes
from tickwork.core.gateway.watching import boots
from tickwork.core.logs import logs
from tickwork.core.models import NodeKind
from tickwork.protocol import LOOK_INTERVAL, NameInUse, Registration, Welcome


class Joining:
    def __init__(self, name: str, timing: Timing, kind: NodeKind) -> None:
        self._kind = kind
        self._name = name
        self._timing = timing
        # So that a node can come back after a reboot even if no monitor runs.
        self._detector = liveness.CrashDetector(shared_link(), time.monotonic, LOOK_INTERVAL)

    def step(self, registration: Registration, now: datetime) -> Welcome:
        timing = self._timing
        try:
            session_id = nodes.join(self._name, registration, timing, now, self._kind)
        except NameInUse:
            holder = nodes.find(self._name)
            if registration.holder_beats not in (None, holder.beats):
                raise
            self._detector.look(now, only=self._name)
            return Welcome(timing.heartbeat, timing.lease, holder.beats, holder.host)
        except OUTAGES:
            self._detector.skip_interval()
            raise
        boots.start_tasks(session_id.node_id, now)
        if registration.is_journal_shipped:
            logs.seal(session_id.node_id)
        return Welcome(timing.heartbeat, timing.lease)
