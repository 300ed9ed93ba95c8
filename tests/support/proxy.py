"""A TCP proxy between one role and one store on this machine, which breaks on demand."""

import asyncio
import threading
from contextlib import suppress
from urllib.parse import urlsplit

from tests.support.servers import HOST, free_port

COMMIT_PACKET = b"\x07\x00\x00\x00\x03COMMIT"


class Proxy:
    def __init__(self, url):
        target = urlsplit(url)
        assert target.hostname == HOST
        self.port = free_port()
        self.url = url.replace(f"{HOST}:{target.port}", f"{HOST}:{self.port}")
        self.target_port = target.port  # Where new connections go.
        self.delay = 0.0
        self.answers_dropped = 0
        self.disturbances = 0  # How often traffic was reset, held up or delayed.
        self.refusals = 0  # Of connections, by the target.
        self.on_request = None  # Sees what a client sends, and may raise to hang up instead.
        self._mode = "open"
        self._epoch = 0
        self._drop_after = None
        self._connections = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._server = self._call(asyncio.start_server(self._serve, HOST, self.port))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def cut(self):
        """Reset every connection, and each new one."""
        self._call(self._switch("cut"))

    def black_hole(self):
        """Pass nothing on and close nothing, as a dead switch would."""
        self._call(self._switch("black hole"))

    def heal(self):
        """Connections that were black-holed go on where they stood, as TCP's do."""
        self.delay = 0.0
        self._call(self._switch("open"))

    def strand_connections(self):
        """Black-hole the open connections for ever, as a firewall that forgot them would."""
        self._epoch += 1

    def drop_commit_answer(self, after=b""):
        """Let the next commit through whose transaction holds these bytes, then hang up.

        None calls it off.
        """
        self._drop_after = after

    def close(self):
        self._call(self._shut_down())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _switch(self, mode):
        self._mode = mode
        if mode == "cut":
            self.disturbances += len(self._connections)
            for connection in self._connections:
                connection.cancel()
            await asyncio.gather(*self._connections, return_exceptions=True)

    async def _shut_down(self):
        self._server.close()
        await self._switch("cut")

    async def _serve(self, from_client, to_client):
        self._connections.add(asyncio.current_task())
        writers, pumps = [to_client], []
        try:
            with suppress(OSError, asyncio.CancelledError):
                await self._passage()
                from_server, to_server = await self._connect()
                writers.append(to_server)
                talk = _Talk(self)
                pumps.append(asyncio.create_task(self._pump(from_client, to_server, talk.ask)))
                pumps.append(asyncio.create_task(self._pump(from_server, to_client, talk.answer)))
                await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for pump in pumps:
                pump.cancel()
            for writer in writers:
                writer.close()
            self._connections.discard(asyncio.current_task())

    async def _connect(self):
        try:
            return await asyncio.open_connection(HOST, self.target_port)
        except ConnectionRefusedError:
            self.refusals += 1
            raise

    async def _pump(self, reader, writer, inspect):
        epoch = self._epoch
        with suppress(OSError):
            while True:
                data = await reader.read(65536)
                await self._passage()
                if epoch != self._epoch:
                    await asyncio.Event().wait()
                if not data:
                    return
                inspect(data)
                writer.write(data)
                await writer.drain()

    async def _passage(self):
        if self.delay or self._mode != "open":
            self.disturbances += 1
        if self.delay:
            await asyncio.sleep(self.delay)
        while self._mode == "black hole":
            await asyncio.sleep(0.05)
        if self._mode == "cut":
            raise ConnectionResetError


class _Talk:
    """Follows one MySQL connection, to find the answer that is to be dropped."""

    def __init__(self, proxy):
        self._proxy = proxy
        self._matches = self._doomed = False

    def ask(self, data):
        if on_request := self._proxy.on_request:
            on_request(data)
        if (wanted := self._proxy._drop_after) is None:
            return
        self._matches = self._matches or wanted in data
        if data.startswith(COMMIT_PACKET) and self._matches:
            self._doomed, self._proxy._drop_after = True, None

    def answer(self, _data):
        if self._doomed:
            self._proxy.answers_dropped += 1
            raise ConnectionResetError
