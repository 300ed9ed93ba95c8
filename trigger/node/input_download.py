"""Fetching one attempt's inputs into a folder of the node's, from which the runner takes them."""

from __future__ import annotations

import hashlib
import os
import threading
from pathlib import Path

from tickwork.common.artifact_rules import stays_inside
from tickwork.common.errors import Damaged
from tickwork.protocol import Assignment, Gateway, Input
from trigger.runner.starts.workspace import remove_folder


class InputDownload:
    def __init__(
        self, gateway: Gateway, session: str, assignment: Assignment, node_folder: Path
    ) -> None:
        self.token = assignment.token
        # An attempt that is put off and offered again must not meet its earlier folder.
        self.folder = node_folder / "inputs" / f"{self.token}.{os.urandom(4).hex()}"
        self.is_done = self.is_cancelled = False
        self.error = ""
        self._gateway = gateway
        self._session = session
        self._left = assignment.inputs[::-1]
        self._digest = hashlib.sha256()  # Of what has arrived of the next file.
        self._writing = threading.Lock()

    def go_on(self) -> None:
        """Fetch what is left. After an outage, it goes on from the byte that it had reached."""
        with self._writing:
            while self._left and not self.is_cancelled:
                self._fetch(self._left[-1])
                self._left.pop()
                self._digest = hashlib.sha256()

    def remove(self) -> None:
        """Call once it is cancelled."""
        with self._writing:
            remove_folder(self.folder)

    def _fetch(self, wanted: Input) -> None:
        if not stays_inside(wanted.name):
            raise Damaged(f"{wanted.name!r} is no file's name")
        path = self.folder / wanted.name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            if (offset := file.tell()) < wanted.size:
                for part in self._gateway.get_blob(
                    self._session, self.token, wanted.checksum, offset
                ):
                    if self.is_cancelled:
                        return
                    file.write(part)
                    self._digest.update(part)
        if self._digest.hexdigest() != wanted.checksum:
            raise Damaged(f"{wanted.name} does not match its checksum")
