"""Sending one attempt's artifacts, a piece at a time."""

from __future__ import annotations

from tickwork.common.errors import Damaged
from tickwork.protocol import PIECE_BYTES, Gateway, Piece
from trigger.runner.artifacts import File, Spool

MOST_RESTARTS = 5


class ArtifactUpload:
    def __init__(self, gateway: Gateway, spool: Spool) -> None:
        self._gateway = gateway
        self._spool = spool
        self._files: list[File] | None = None
        self._number = self._offset = self._restarts = 0

    def go_on(self) -> None:
        """Send what is left. After an error, call it again, or `skip` first."""
        if self._files is None:
            try:
                self._files = self._spool.files()
            except (OSError, ValueError, TypeError):
                raise Damaged("its node has lost them") from None
        while self._number < len(self._files):
            self._send(self._files[self._number])
            self._next()

    def skip(self, why: str) -> str:
        """Give up the file that has failed; return that in words."""
        if not self._files:
            self._files = []
            return why
        name = self._files[self._number].name
        self._next()
        return f"{name}: {why}"

    def _next(self) -> None:
        self._number += 1
        self._offset = self._restarts = 0

    def _send(self, file: File) -> None:
        with self._spool.path_of(self._number).open("rb") as content:
            while True:
                content.seek(self._offset)
                data = content.read(min(PIECE_BYTES, file.size - self._offset))
                piece = Piece(self._spool.token, offset=self._offset, **file._asdict())
                if (wanted := self._gateway.put_blob(piece, data)) is None:
                    return
                self._restarts += wanted <= self._offset
                if self._restarts > MOST_RESTARTS:
                    raise Damaged("the storage keeps losing it")
                self._offset = wanted
