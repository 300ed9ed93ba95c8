"""An agent that exists only as its calls, and what may stand between an agent and a web node."""

import asyncio
import secrets
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import replace

from tests.support.servers import HOST, free_port
from tickwork.protocol import Beat, JournalPosition, LogBatch, LogChunk, Registration, Result, Sync
from tickwork.wire import Wait
from trigger.remote.gateway import RemoteGateway, enrol
from trigger.remote.server import Interruption, Server


def join_token(groups=("default",), **terms):
    from tickwork.core.db.clock import database_now
    from tickwork.core.gateway.agents import join_tokens

    wish = join_tokens.JoinTokenRequest(groups=list(groups), **terms)
    return join_tokens.create(wish, by="tester", now=database_now())[1]


def new_credential():
    return f"twa_{secrets.token_urlsafe(32)}"


def registration(**fields):
    plain = Registration(
        session=secrets.token_hex(8),
        site=f"{secrets.token_hex(16)}:paper",
        sent_at=time.time(),
        host="paper",
        pid=1,
        groups=[],
        slots=4,
        cpus=4.0,
        memory=8 * 1024**3,
        enforcement="watch",
        allowed_users=[],
        isolates_tasks=True,
        confinement="",
    )
    return replace(plain, **fields)


class PaperAgent:
    """It has joined over HTTP, and does only what a test tells it to."""

    def __init__(self, url, name="far", granted=("default",), **offer):
        self.name, self.credential, self.server = name, new_credential(), Server(url)
        self.gateway = RemoteGateway(self.server, self.credential)
        enrol(self.server, join_token(granted), name, self.credential)
        self.registration = registration(**offer)
        self.session, self.journal = self.registration.session, secrets.token_hex(16)
        self.gateway.register(self.registration)

    def beat(self, **fields):
        return self.gateway.heartbeat(Beat(self.session, **fields))

    def sync(self, **fields):
        return self.gateway.sync(Sync(self.session, **fields))

    def claim(self, room=4):
        return self.sync(room=room).assignments

    def finish(self, token, **fields):
        self.sync(results=[result(token, **fields)])

    def log(self, token, text, seq=1, **fields):
        chunk = replace(LogChunk(token, seq, time.time(), "stdout", "", text), **fields)
        self.gateway.append_logs(LogBatch(JournalPosition(self.journal, 1, seq), [chunk]))

    def wait(self, interruption=None, **fields):
        wait = Wait(self.session, **{"claims": True, "opens": True, **fields})
        return self.gateway.wait(wait, interruption or Interruption())


def result(token, **fields):
    return replace(Result(token, "exited", time.time(), time.time(), exit_code=0), **fields)


class Relay:
    """Passes each connection on to a port of this machine, and keeps what its clients send."""

    def __init__(self, target_port, tls=None):
        self.port, self.target_port = free_port(), target_port
        self.connections = 0
        self.sent = bytearray()
        self._tasks = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._server = self._call(asyncio.start_server(self._serve, HOST, self.port, ssl=tls))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._loop.call_soon_threadsafe(self._server.close)
        self.hang_up()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def hang_up(self):
        async def cancel():
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

        self._call(cancel())

    async def admit(self, reader, writer):
        return True

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _serve(self, reader, writer):
        self.connections += 1
        self._tasks.add(asyncio.current_task())
        with suppress(OSError, EOFError, asyncio.CancelledError):
            if await self.admit(reader, writer):
                await self._relay(reader, writer)
        writer.transport.abort()
        self._tasks.discard(asyncio.current_task())

    async def _relay(self, reader, writer):
        try:
            from_target, to_target = await asyncio.open_connection(HOST, self.target_port)
        except OSError:
            await reader.read(65536)
            writer.write(b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 6\r\n\r\n<html>")
            await reader.read()
            return
        pumps = [_pump(reader, to_target, self.sent), _pump(from_target, writer, bytearray())]
        tasks = [asyncio.create_task(pump) for pump in pumps]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            to_target.close()


async def _pump(reader, writer, copy):
    with suppress(OSError):
        while data := await reader.read(65536):
            copy += data
            writer.write(data)
            await writer.drain()


class TlsFront(Relay):
    """Ends TLS as nginx would, and answers 502 while nothing listens behind it."""

    def __init__(self, target_port, certificate):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*certificate)
        super().__init__(target_port, tls)
        self.url = f"https://{HOST}:{self.port}"


class ConnectProxy(Relay):
    """An HTTP proxy that asks for a password, and tunnels to its one port alone."""

    _LOGIN = b"Proxy-Authorization: Basic YW5hOnBAc3M6d29yZA=="

    def __init__(self, target_port):
        super().__init__(target_port)
        self.url = f"http://ana:p%40ss%3Aword@{HOST}:{self.port}"

    async def admit(self, reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        self.sent += head
        is_let_in = head.startswith(f"CONNECT {HOST}:{self.target_port} ".encode())
        is_let_in = is_let_in and self._LOGIN in head
        status = "200 OK" if is_let_in else "407 Proxy Authentication Required"
        writer.write(f"HTTP/1.1 {status}\r\n\r\n".encode())
        if not is_let_in:
            await reader.read()
        return is_let_in
