"""gunicorn's ASGI worker, made to exit as soon as its requests are answered."""

import asyncio

from gunicorn.workers.gasgi import ASGIWorker  # type: ignore[import-untyped]

from webui.http.handlers import Application, Receive, Scope, Send
from webui.server.request_log import logged

PAUSE = 0.2


class Worker(ASGIWorker):  # type: ignore[misc]
    """On SIGTERM the plain worker waits for every connection: for idle ones, and WebSockets too."""

    def load_wsgi(self) -> None:
        self._application: Application = logged(self.app.wsgi())
        self._open_requests = 0
        self.asgi = self._count_requests

    async def _count_requests(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_request = scope["type"] == "http"
        self._open_requests += is_request
        try:
            await self._application(scope, receive, send)
        finally:
            self._open_requests -= is_request

    def handle_exit_signal(self) -> None:
        super().handle_exit_signal()
        self._leaving = self.loop.create_task(self._leave_when_idle())

    async def _leave_when_idle(self) -> None:
        was_idle = False
        # Idle twice in a row, so that the last answer has had time to leave its buffer.
        while not ((is_idle := self._is_idle()) and was_idle):
            was_idle = is_idle
            await asyncio.sleep(PAUSE)
        self.nr_conns = 0  # What the plain worker is waiting for.

    def _is_idle(self) -> bool:
        return not (self._open_requests or any(server.is_serving() for server in self.servers))
