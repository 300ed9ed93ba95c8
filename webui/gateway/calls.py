"""The calls that an agent can make, and where each is executed.

Each kind of work has threads of its own, apart from the console's, so that none can starve another.
Most calls are a method of `AgentGateway`, and need only a line in `Calls.routes`.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, make_dataclass
from functools import cache, partial
from typing import Any, get_type_hints

from django.conf import settings

from tickwork import wire
from tickwork.common.errors import TickworkError
from tickwork.core.audit import audit
from tickwork.core.db.clock import database_now
from tickwork.core.gateway import remote
from tickwork.core.gateway.agents import control, credentials
from tickwork.core.models import Via
from tickwork.core.sql.agents import Identity
from tickwork.protocol import PIECE_BYTES, AccessEnded, Beat, Gateway, Piece, SessionExpired
from webui.gateway.bounds import BoundedDecoder
from webui.gateway.callers import Caller, identify
from webui.gateway.long_polls import LongPolls
from webui.http.batches import Batches
from webui.http.rate_limits import Account, Allowance
from webui.http.threads import Threads
from webui.http.work import in_thread

KIB = 1024
SMALL_BODY = 64 * KIB

_DECODER = BoundedDecoder()


@dataclass(frozen=True)
class Call:
    caller: Caller
    account: Account
    body: bytes
    disconnection: Callable[[], Awaitable[object]]


Answer = bytes | AsyncIterator[bytes]
Handler = Callable[[Call], Awaitable[Answer]]


class Calls:
    def __init__(self) -> None:
        self.long_polls = LongPolls()
        self.beats = Batches(_beat_all, pause=settings.TICKWORK_AGENT_TIMING.heartbeat / 25)
        self._enrolling = Threads(1)
        self._work = Threads(4, keep_one_connected=True)
        self._bulk = Threads(4)
        joining, asking = Allowance(10, SMALL_BODY), Allowance(20, 2 * SMALL_BODY)
        work, bulk = partial(_method, self._work), partial(_method, self._bulk)
        self.routes: dict[str, tuple[Allowance, Handler]] = {
            "heartbeat": (Allowance(10, SMALL_BODY), self._heartbeat),
            # It is read on the event loop, so its bytes are dear.
            "wait": (Allowance(200, 1024 * KIB, bytes_a_call=KIB), self._wait),
            "sync": (Allowance(500, wire.MAX_BODY, bytes_a_call=16 * KIB), work("sync")),
            "now": (asking, work("now")),
            "register": (joining, work("register")),
            "leave": (joining, work("leave")),
            "fail_upgrade": (joining, self._fail_upgrade),
            "journal_position": (asking, work("journal_position")),
            "deleted_blobs": (asking, bulk("deleted_blobs")),
            "watches": (asking, bulk("watches")),
            "known_files": (Allowance(200, SMALL_BODY), bulk("known_files")),
            "report_files": (Allowance(100, wire.MAX_BODY), bulk("report_files")),
            "append_logs": (Allowance(500, wire.MAX_BODY), bulk("append_logs")),
            "get_blob": (Allowance(200, SMALL_BODY), self._get_blob),
            # Apart, so that no small file waits while a large one is checked.
            "put_blob": _putting(Threads(4)),
            "put_large_blob": _putting(Threads(4)),
        }

    async def enrol(self, credential: str, body: bytes, address: str) -> bytes:
        given = _DECODER.decode(_message(join_token=str, name=str), body)

        def work() -> str:
            with audit.coming_from(audit.Origin(Via.API, address)):
                node = credentials.enrol(given.join_token, given.name, credential, database_now())
                return node.name

        try:
            return wire.encode(await in_thread(self._enrolling, work))
        except credentials.Unknown as error:
            raise AccessEnded(str(error)) from None

    async def _heartbeat(self, call: Call) -> Answer:
        beat = _DECODER.decode(_message(beat=Beat), call.body).beat
        return wire.encode(await self.beats.submit((call.caller.credential, beat)))

    async def _wait(self, call: Call) -> Answer:
        caller, wait = call.caller, _DECODER.decode(_message(wait=wire.Wait), call.body).wait
        waiter = self.long_polls.add(caller.node_id, caller.digest, wait)
        gone = asyncio.ensure_future(call.disconnection())
        gone.add_done_callback(lambda _: waiter.tell(wire.WaitReply()))
        try:
            reply = await waiter.answer
        finally:
            gone.cancel()
        if reply is None:
            await _execute(self._work, call, lambda: None)
            raise SessionExpired("This session was declared crashed.")
        return wire.encode(reply)

    async def _fail_upgrade(self, call: Call) -> Answer:
        why = _DECODER.decode(_message(why=str), call.body).why
        await _execute(self._work, call, lambda: control.fail_upgrade(call.caller.node_id, why))
        return wire.encode(None)

    async def _get_blob(self, call: Call) -> Answer:
        """Each part takes a thread only while it is read, and revoking ends the download."""
        parts = await _execute(self._bulk, call, lambda: iter(_invoke("get_blob", call)))

        async def one_by_one() -> AsyncIterator[bytes]:
            while (part := await _execute(self._bulk, call, lambda: next(parts, None))) is not None:
                yield part

        return one_by_one()


def _method(threads: Threads, name: str) -> Handler:
    async def handle(call: Call) -> Answer:
        answer: bytes = await _execute(threads, call, lambda: wire.encode(_invoke(name, call)))
        return answer

    return handle


def _putting(threads: Threads) -> tuple[Allowance, Handler]:
    async def handle(call: Call) -> Answer:
        arguments, _, data = call.body.partition(b"\n")
        piece = _DECODER.decode(_message(piece=Piece), arguments[:SMALL_BODY]).piece
        put = partial(call.caller.gateway.put_blob, piece, data)
        return wire.encode(await _execute(threads, call, put))

    return Allowance(1000, PIECE_BYTES + SMALL_BODY, bytes_a_call=256 * KIB), handle


async def _execute(threads: Threads, call: Call, work: Callable[[], Any]) -> Any:
    def authenticate_and_work() -> Any:
        call.caller.authenticate()
        return work()

    async def in_turn() -> Any:
        async with call.account.turn:
            return await in_thread(threads, authenticate_and_work)

    # Hanging up must not give an agent its turn back while its work still has a thread.
    task = asyncio.ensure_future(in_turn())
    task.add_done_callback(lambda _: task.cancelled() or task.exception())
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.wait([task])
        raise


def _invoke(name: str, call: Call) -> Any:
    arguments = _DECODER.decode(_parameters_of(name), call.body)
    return getattr(call.caller.gateway, name)(**vars(arguments))


@cache
def _parameters_of(name: str) -> type:
    hints = get_type_hints(getattr(Gateway, name))
    del hints["return"]
    return _message(**hints)


@cache
def _message(**fields: Any) -> type:
    return make_dataclass("Arguments", fields.items())


def _beat_all(beats: list[tuple[str, Beat]]) -> list[wire.AgentGrant | TickworkError]:
    agents = identify([credential for credential, _ in beats])
    known = [
        (a, beat) for a, (_, beat) in zip(agents, beats, strict=True) if isinstance(a, Identity)
    ]
    grants = iter(remote.beat_all(known, settings.TICKWORK_AGENT_TIMING) if known else ())
    return [
        next(grants) or SessionExpired(f"Node {agent.name} was declared crashed.")
        if isinstance(agent, Identity)
        else agent
        for agent in agents
    ]
