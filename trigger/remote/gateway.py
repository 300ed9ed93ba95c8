"""The gateway's calls, made over HTTPS."""

from __future__ import annotations

import math
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar, cast

from tickwork import wire
from tickwork.common.errors import Invalid, Outage
from tickwork.protocol import (
    PIECE_BYTES,
    Beat,
    FileReceipt,
    FileReport,
    Gateway,
    Grant,
    JournalPosition,
    KnownFiles,
    LogBatch,
    Piece,
    Registration,
    Sync,
    SyncReply,
    Watch,
    Welcome,
)
from trigger.remote.server import TIMEOUT, BadCertificate, Interruption, NotTickwork, Server

T = TypeVar("T")

ENROL_TRIES = 5
CHECKED_A_SECOND = 16 * 1024**2  # Bytes. The gateway reads a file back after its last piece.
_DECODER = wire.Decoder()


def enrol(server: Server, token: str, name: str, credential: str) -> str:
    """Trade the join token, so that the credential counts; return the node's name.

    Somebody is waiting to hear of a wrong address, so only a few seconds of outage are sat out.
    """
    body, tries = wire.encode({"join_token": token, "name": name}), 0
    while True:
        try:
            server.check()  # First, so that nothing but Tickwork is given the token.
            return _decode(str, server.call("enrol", body, credential))
        except Outage as error:
            tries += 1
            is_other_site = isinstance(error, NotTickwork) and error.status < 500
            if tries == ENROL_TRIES or is_other_site or isinstance(error, BadCertificate):
                raise
        time.sleep(random.uniform(0.1, 0.2) * 2**tries)


class RemoteGateway(Gateway):
    def __init__(
        self, server: Server, credential: str, on_upgrade: Callable[[str], None] = lambda _: None
    ) -> None:
        """`on_upgrade` is given the version at each beat, for as long as one is asked for."""
        self.server = server
        self.lease = math.inf  # Until the gateway has said.
        self._credential = credential
        self._on_upgrade = on_upgrade
        self._piece_timeouts: dict[str, float] = {}  # By token, for pieces that are to be repeated.

    def now(self) -> float:
        return self._call(float, "now")

    def register(self, registration: Registration) -> Welcome:
        welcome = self._call(Welcome, "register", registration=registration)
        self.lease = welcome.lease
        return welcome

    def heartbeat(self, beat: Beat) -> Grant:
        # A beat whose answer is lost must leave time for others within the lease.
        body, timeout = wire.encode({"beat": beat}), min(TIMEOUT, self.lease / 4)
        answer = self.server.call("heartbeat", body, self._credential, timeout)
        grant = _decode(wire.AgentGrant, answer)
        self.lease = grant.lease
        if grant.upgrade_to:
            self._on_upgrade(grant.upgrade_to)
        return grant

    def fail_upgrade(self, why: str) -> None:
        self._call(object, "fail_upgrade", why=why)

    def sync(self, request: Sync) -> SyncReply:
        most = wire.MOST_REPORTS
        while len(request.results) > most or len(request.statuses) > most:
            results, statuses = request.results, request.statuses
            first = Sync(request.session, results=results[:most], statuses=statuses[:most])
            self._call(SyncReply, "sync", request=first)
            request = replace(request, results=results[most:], statuses=statuses[most:])
        return self._call(SyncReply, "sync", request=request)

    def wait(self, wait: wire.Wait, interruption: Interruption) -> wire.WaitReply:
        body, timeout = wire.encode({"wait": wait}), wait.seconds + TIMEOUT
        answer = self.server.call("wait", body, self._credential, timeout, interruption)
        return _decode(wire.WaitReply, answer)

    def append_logs(self, batch: LogBatch) -> None:
        self._call(object, "append_logs", batch=batch)

    def journal_position(self, journal: str) -> JournalPosition:
        return self._call(JournalPosition, "journal_position", journal=journal)

    def get_blob(self, session: str, token: str, checksum: str, offset: int = 0) -> Iterator[bytes]:
        body = wire.encode(
            {"session": session, "token": token, "checksum": checksum, "offset": offset}
        )
        return self.server.stream("get_blob", body, self._credential)

    def put_blob(self, piece: Piece, data: bytes) -> int | None:
        """A lost answer must not hold a run up for long, and a slow one must come in the end."""
        method = "put_large_blob" if piece.size > PIECE_BYTES else "put_blob"
        body = wire.encode({"piece": piece}) + b"\n" + data
        to_check = piece.size if piece.offset + len(data) == piece.size else 0
        timeout = self._piece_timeouts.pop(piece.token, TIMEOUT + to_check / CHECKED_A_SECOND)
        began = time.monotonic()
        try:
            answer = self.server.call(method, body, self._credential, timeout)
        except Outage:
            longer = max(timeout, 2 * (time.monotonic() - began))
            self._piece_timeouts[piece.token] = min(longer, wire.PIECE_DEADLINE)
            raise
        return None if answer == wire.encode(None) else _decode(int, answer)

    def deleted_blobs(self, checksums: list[str]) -> list[str]:
        deleted = []
        for start in range(0, len(checksums), wire.MOST_CHECKSUMS):
            some = checksums[start : start + wire.MOST_CHECKSUMS]
            deleted += self._call(list[str], "deleted_blobs", checksums=some)
        return deleted

    def watches(self, session: str) -> list[Watch]:
        return self._call(list[Watch], "watches", session=session)

    def known_files(self, session: str, task: int, after: int = 0) -> KnownFiles:
        return self._call(KnownFiles, "known_files", session=session, task=task, after=after)

    def report_files(self, report: FileReport) -> FileReceipt:
        return self._call(FileReceipt, "report_files", report=report)

    def leave(self, session: str) -> None:
        self._call(object, "leave", session=session)

    def _call(self, returns: type[T], method: str, **arguments: Any) -> T:
        return _decode(returns, self.server.call(method, wire.encode(arguments), self._credential))


def _decode(returns: type[T], answer: bytes) -> T:
    try:
        return cast(T, _DECODER.decode(Any if returns is object else returns, answer))
    except Invalid as error:
        raise Outage(f"The gateway's answer cannot be read. {error}") from None
