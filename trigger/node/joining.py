"""Registering a node in the cluster under its name."""

from __future__ import annotations

import logging
import os
import socket
from pathlib import Path

from tickwork.common import release
from tickwork.common.digests import digest
from tickwork.common.synced_clock import SyncedClock
from tickwork.protocol import Gateway, Registration, Welcome
from trigger.node import boot
from trigger.node.options import Options
from trigger.runner import journal_format
from trigger.runner.client import boot_id, isolates_tasks
from trigger.runner.journal import JournalReader
from trigger.runner.protocol import Hello

logger = logging.getLogger(__name__)


def site_of(folder: Path) -> str:
    """Names a node's folder during one boot. The inode tells a copy from the original."""
    return f"{JournalReader(folder).journal_id}:{boot_id()}:{folder.stat().st_ino}"


class Joining:
    def __init__(self, gateway: Gateway, node: Options, hello: Hello, clock: SyncedClock) -> None:
        self._gateway = gateway
        self._node = node
        self._hello = hello
        self._clock = clock
        self._holder_beats: int | None = None

    def step(self) -> Welcome | None:
        """None while the name's last holder, elsewhere, is not yet known to be dead or alive."""
        welcome = self._gateway.register(self._registration())
        if welcome.holder_beats is None:
            return welcome
        if self._holder_beats is None:
            logger.info("Waiting to see whether %s on %s is alive", self._node.name, welcome.holder)
        self._holder_beats = welcome.holder_beats
        return None

    def _registration(self) -> Registration:
        node, hello = self._node, self._hello
        return Registration(
            session=hello.runner_id,
            site=site_of(node.folder),
            sent_at=self._clock(),
            version=release.version(),
            capabilities=node.capabilities(),
            token_digest=digest(token) if (token := node.env.get("TICKWORK_TOKEN")) else "",
            host=socket.gethostname(),
            pid=os.getpid(),
            groups=node.groups,
            slots=node.slots,
            cpus=node.cpus,
            memory=node.memory,
            enforcement=hello.enforcement,
            allowed_users=node.allowed_users,
            isolates_tasks=isolates_tasks(),
            confinement=node.confinement(hello),
            is_journal_shipped=not (hello.tokens or journal_format.mismatch(node.folder)),
            holder_beats=self._holder_beats,
            boot=boot_id(),
            uptime=boot.uptime(),
        )
