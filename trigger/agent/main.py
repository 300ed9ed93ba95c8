"""The agent's process, which `launcher` starts from the unpacked code."""

from __future__ import annotations

import logging
import os
import sys
import threading
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from tickwork.common import log_lines, node_settings
from tickwork.protocol import AccessEnded, Registration, Welcome
from trigger.agent import flags, upgrade
from trigger.agent.enrolment import Enrolment
from trigger.agent.errors import describe, one_line_errors
from trigger.agent.handover import Handover
from trigger.node.main import run_node
from trigger.node.options import Options
from trigger.options import from_parsed
from trigger.remote.gateway import RemoteGateway
from trigger.remote.link import RemoteLink
from trigger.remote.server import Server
from trigger.runner.process_trees import processes

logger = logging.getLogger(__name__)


def main() -> None:
    handover, arguments = Handover.receive(int(sys.argv[1])), sys.argv[2:]
    sys.path += [path for path in handover.import_path if path not in sys.path]
    given = flags.parse(arguments)
    with one_line_errors():
        _set_up_log()
        agent = _Agent(given, handover)
        try:
            agent.carry_out()
        except Exception as error:
            if agent.has_joined or not handover.fallback or isinstance(error, AccessEnded):
                raise
            why = f"The new release could not join. {describe(error)}"
            logger.error("Going back to the earlier release. %s", why)
            going_back = replace(handover, fallback="", upgrade_failure=why)
            going_back.become(Path(handover.fallback), arguments)


class _Agent:
    def __init__(self, given: Namespace, handover: Handover) -> None:
        self.has_joined = False
        self._given = given
        self._handover = handover

    def carry_out(self) -> None:
        given, handover = self._given, self._handover
        node = replace(from_parsed(given), program=Path(handover.file))
        if given.command == flags.INSTALL:
            from trigger.agent import service  # Late, as it would take memory from every agent.

            service.require_possible(node)
        enrolment = Enrolment(given, node.folder, handover)
        credential = enrolment.credential()
        if handover.is_trial:
            import trigger.runner.main  # noqa: F401 - A later runner is started from this code.

            RemoteGateway(enrolment.server, credential).now()
            return
        work = self._install if given.command == flags.INSTALL else self._run
        try:
            work(node, enrolment.server, credential)
        except AccessEnded as ended:
            if self.has_joined:
                raise
            work(node, enrolment.server, enrolment.replacement(ended))

    def _install(self, node: Options, server: Server, credential: str) -> None:
        from trigger.agent import service

        RemoteGateway(server, credential).now()
        service.install(node, flags.without_token(self._given))

    def _run(self, node: Options, server: Server, credential: str) -> None:
        if self._given.groups:
            logger.warning("--group has no effect: the join token fixed this agent's groups")
        for child in processes.children(os.getpid()):  # A runner from before an upgrade.
            threading.Thread(target=_reap, args=[child], daemon=True).start()
        ending = upgrade.Upgrade(node, flags.without_token(self._given), self._handover)
        gateway = _Gateway(server, credential, lambda version: ending.request(gateway, version))
        gateway.on_joined = partial(self._note_joining, node)
        run_node(node, RemoteLink(gateway), ending)
        ending.switch()

    def _note_joining(self, node: Options) -> None:
        if not self.has_joined:
            self.has_joined = True
            upgrade.settle(node, self._handover)


class _Gateway(RemoteGateway):
    on_joined: Callable[[], None]

    def register(self, registration: Registration) -> Welcome:
        welcome = super().register(registration)
        self.on_joined()
        return welcome


def _reap(child: int) -> None:
    with suppress(ChildProcessError):
        os.waitpid(child, 0)


def _set_up_log() -> None:
    handler = log_lines.Handler()
    handler.setFormatter(log_lines.Formatter("agent", as_json=node_settings.logs_as_json()))
    logging.basicConfig(level=node_settings.log_level(), handlers=[handler])
