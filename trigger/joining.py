"""Registering a node in the cluster under its name."""

import logging
import os
import socket

from django.conf import settings

from tickwork.core.cluster import session
from tickwork.core.cluster.redis_link import shared_link
from tickwork.core.db.clock import SyncedClock
from tickwork.core.db.database import OUTAGES
from tickwork.core.gateway import liveness, nodes
from trigger.options import Options
from trigger.runner.client import boot_id, isolates_tasks
from trigger.runner.clock import lease_clock
from trigger.runner.protocol import Hello

logger = logging.getLogger(__name__)

LOOK_INTERVAL = 0.25


class Joining:
    def __init__(self, node: Options, hello: Hello, journal_id: str, clock: SyncedClock) -> None:
        self._clock = clock
        self._watch = liveness.Watch(shared_link(), lease_clock, LOOK_INTERVAL)
        self._holder_beats: int | None = None
        self._registration = nodes.Registration(
            name=node.name,
            groups=node.groups,
            slots=node.slots,
            cpus=node.cpus,
            memory=node.memory,
            enforcement=hello.enforcement,
            allowed_users=node.allowed_users,
            isolates_tasks=isolates_tasks(),
            confinement=node.confinement(hello),
            host=socket.gethostname(),
            pid=os.getpid(),
            incarnation=hello.runner_id,
            # The inode tells a copy of the folder from the original.
            site=f"{journal_id}:{boot_id()}:{node.folder.stat().st_ino}",
            timing=settings.TICKWORK_TIMING,
        )

    def step(self) -> session.SessionId | None:
        """None while the name's last holder, elsewhere, is not yet known to be dead or alive."""
        try:
            return nodes.join(self._registration, self._clock())
        except nodes.NameInUse:
            if self._holder_is_beating():
                raise
        except OUTAGES:
            self._watch.reset_watch()
            raise
        self._watch.look(self._clock(), only=self._registration.name)
        return None

    def _holder_is_beating(self) -> bool:
        holder = nodes.find(self._registration.name)
        if self._holder_beats is None:
            self._holder_beats = holder.beats
            logger.info("Waiting to see whether %s on %s is alive", holder.name, holder.host)
        return holder.beats != self._holder_beats
