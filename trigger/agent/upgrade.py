"""Replacing the agent's code by its installation's release, while the runner keeps the runs."""

from __future__ import annotations

import io
import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tickwork.common.errors import Outage, TickworkError
from trigger.agent import code_cache
from trigger.agent.errors import PREFIX, describe
from trigger.agent.handover import Handover
from trigger.node.exits import Exit, ExitRequest
from trigger.node.options import Options
from trigger.remote.gateway import RemoteGateway
from trigger.runner.interpreter import PACKAGES
from trigger.runner.starts.workspace import remove_folder

logger = logging.getLogger(__name__)

DOWNLOAD_TRIES = 3
TRIAL_SECONDS = 60
LONGEST_REASON = 300


class Upgrade(ExitRequest):
    """The node's exit, which is a detaching for the new code's sake once that has been tried."""

    def __init__(self, node: Options, arguments: Sequence[str], handover: Handover) -> None:
        super().__init__()
        self._node = node
        self._arguments = arguments
        self._handover = Handover(handover.file, handover.file_digest, handover.import_path)
        self._failure = handover.upgrade_failure  # Until the gateway has heard of it.
        self._outages = 0
        self._worker: threading.Thread | None = None
        self._tried: Path | None = None
        self._is_switching = False
        self._asked_meanwhile = Exit.NONE

    def listen(self) -> None:
        super().listen()
        signal.signal(signal.SIGUSR2, self._begin_switch)

    def ask(self, kind: Exit) -> None:
        if self._is_switching:
            self._asked_meanwhile = kind
        super().ask(kind)

    def request(self, gateway: RemoteGateway, version: str) -> None:
        """Called at each heartbeat for as long as an upgrade is wanted."""
        if not (self.kind or self._tried or (self._worker and self._worker.is_alive())):
            self._worker = threading.Thread(target=self._work, args=[gateway, version], daemon=True)
            self._worker.start()

    def switch(self) -> None:
        """Once the node has ended: become the new code, if that is why it did."""
        if not (self._is_switching and self._tried):
            return
        # A blocked signal outlasts `exec`, so the new code gets any that comes before it listens.
        signal.pthread_sigmask(signal.SIG_BLOCK, self.SIGNALS)
        if self._asked_meanwhile == Exit.DETACH:
            return
        if self._asked_meanwhile:
            signal.raise_signal(signal.SIGTERM)
        replace(self._handover, fallback=str(PACKAGES)).become(self._tried, self._arguments)

    def _work(self, gateway: RemoteGateway, version: str) -> None:
        if not self._failure:
            try:
                self._tried = self._fetch_and_try(gateway, version)
            except Exception as error:
                self._outages += 1
                if isinstance(error, Outage) and self._outages < DOWNLOAD_TRIES:
                    return
                self._outages, self._failure = 0, describe(error)
                logger.error("The upgrade to %s has failed: %s", version, self._failure)
            else:
                logger.info("Upgrading to %s", version)
                os.kill(os.getpid(), signal.SIGUSR2)  # It wakes the main thread, too.
                return
        with suppress(TickworkError):
            gateway.fail_upgrade(self._failure[:LONGEST_REASON])
            self._failure = ""

    def _fetch_and_try(self, gateway: RemoteGateway, version: str) -> Path:
        program = io.BytesIO()
        gateway.server.download(code_cache.PROGRAM, program)
        code = code_cache.unpack(self._node.home, program.getvalue())
        found = _output_of([sys.executable, "-I", "-S", str(code), "--version"])
        if found != version:
            raise TickworkError(f"A web node served version {found}. Upgrade every web node first.")
        command, descriptor = replace(self._handover, is_trial=True).command(code, self._arguments)
        try:
            _output_of(command, descriptor)
        finally:
            os.close(descriptor)
        return code

    def _begin_switch(self, *_: object) -> None:
        if self._tried and not self.kind:  # One that is draining must not come back.
            self.ask(Exit.DETACH)
            self._is_switching = True


def _output_of(command: list[str], *descriptors: int) -> str:
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            pass_fds=descriptors,
            timeout=TRIAL_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise TickworkError(f"The new release did not start within {TRIAL_SECONDS} s.") from None
    if done.returncode:
        last_line = done.stderr.strip().rpartition("\n")[2].removeprefix(PREFIX)
        why = last_line or f"It ended with status {done.returncode}."
        raise TickworkError(f"The new release does not start here. {why}")
    return done.stdout.strip()


def settle(node: Options, handover: Handover) -> None:
    """This code has joined. If it came by an upgrade, later starts of the same file run it too."""
    try:
        if handover.fallback:
            from tickwork.common import atomic_file

            kept = code_cache.upgrade_of(node.folder, handover.file_digest)
            kept.parent.mkdir(exist_ok=True)
            with atomic_file.replacing(kept) as file:
                file.write((PACKAGES / code_cache.PROGRAM).read_bytes())
        for folder in code_cache.unused(node.home):
            remove_folder(folder)
    except OSError as error:
        logger.warning("Cannot bring its stored code up to date: %s", describe(error))
