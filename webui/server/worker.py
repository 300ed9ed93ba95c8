"""gunicorn's ASGI worker, made to exit as soon as its requests are answered."""

import asyncio
from concurrent.futures import CancelledError

from gunicorn.workers.gasgi import ASGIWorker  # type: ignore[import-untyped]

from webui.gateway.application import AgentRoutes
from webui.http import public_path
from webui.http.handlers import Application, Receive, Scope, Send
from webui.server.request_log import logged

PAUSE = 0.2


class Worker(ASGIWorker):  # type: ignore[misc]
    """On SIGTERM the plain worker waits for every connection: for idle ones, and WebSockets too."""

    def load_wsgi(self) -> None:
        self._agents: AgentRoutes = self.app.wsgi()
        self._application: Application = public_path.taken_off(logged(self._agents))
        self._open_requests = 0
        self.asgi = self._count_requests

    async def _count_requests(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_request = scope["type"] == "http"
        self._open_requests += is_request
        try:
            await self._application(scope, receive, send)
        finally:
            self._open_requests -= is_request

    def serves_agents(self, seconds: float) -> bool:
        """For another thread. An event loop that does not answer in that time serves nobody."""

        async def check() -> bool:
            return any(each.is_serving() for each in self.servers) and self._agents.is_serving()

        try:
            return asyncio.run_coroutine_threadsafe(check(), self.loop).result(seconds)
        except (TimeoutError, CancelledError, RuntimeError):  # The last two: the loop has ended.
            return False

    def handle_exit_signal(self) -> None:
        super().handle_exit_signal()
        self._agents.stop()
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
