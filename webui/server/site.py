"""Django behind ASGI, with one change of thread for each request.

Django's own handler starts a thread and a database connection for each request, and goes to that
thread and back for every hook of every middleware. That takes longer than most views.

A WSGI bridge does not fit, as it holds a thread while the client sends or reads. Measured with
a2wsgi 1.10 and 16 threads: 16 stalled uploads or downloads left every other request unanswered,
and a chunked body reached the view empty.
"""

import asyncio
from contextlib import AsyncExitStack
from contextvars import Context
from typing import Any, cast

from asgiref.sync import sync_to_async
from django.conf import settings
from django.core import signals
from django.core.exceptions import RequestAborted
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.exception import convert_exception_to_response
from django.db import connection
from django.http import HttpRequest, HttpResponseBase
from django.middleware.common import CommonMiddleware
from django.middleware.security import SecurityMiddleware
from django.urls import set_script_prefix
from servestatic.middleware import ServeStaticMiddleware  # type: ignore[import-untyped]

from webui.http.handlers import Send
from webui.http.threads import Busy, Threads
from webui.server import hooks
from webui.server.failures import HOOKS, unavailable
from webui.server.health import PROBES

BUSY = "This web node has more requests than it can answer. Try again in a moment."


class Site(ASGIHandler):
    def __init__(self) -> None:
        self.load_middleware(is_async=False)
        self._public_path: str = settings.TICKWORK_PUBLIC_PATH
        self._threads = Threads(keep_one_connected=True)
        # A node that is busy is still healthy, and its metrics are wanted most of all.
        self._threads_of_probes = {path: Threads() for path in PROBES}
        # Static files need no database, so they wait for none of the threads.
        files: Any = ServeStaticMiddleware(self._in_a_thread)
        for guard in (CommonMiddleware, SecurityMiddleware):
            files = convert_exception_to_response(guard(files))
        self._static_files = files

    async def handle(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            body = await self.read_body(receive)
        except RequestAborted:
            return None
        request, refusal = self.create_request(scope, body)
        if request is None:
            body.close()
            return await self.send_response(cast(HttpResponseBase, refusal), send)
        request.path = self._public_path + request.path  # As the browser knows it.
        try:
            async with AsyncExitStack() as afterwards, asyncio.TaskGroup() as tasks:
                answer = tasks.create_task(self._answer(request, send, afterwards))
                listener = tasks.create_task(self.listen_for_disconnect(receive))
                answer.add_done_callback(lambda _: listener.cancel())
        except* RequestAborted:
            pass

    async def _answer(self, request: HttpRequest, send: Send, afterwards: AsyncExitStack) -> None:
        is_static = request.path_info.startswith(settings.SERVESTATIC_STATIC_PREFIX)
        began = asyncio.get_running_loop().time()
        response = await (self._static_files if is_static else self._in_a_thread)(request)
        if response.status_code == 401 and request.path_info.startswith(HOOKS):
            await hooks.delay_refusal(began)
        if response.streaming:
            # It gets a thread and a connection of its own. This task could not close that, as it
            # is cancelled as soon as the client has the last part.
            afterwards.push_async_callback(sync_to_async(response.close))
        await self.send_response(response, send)

    async def _in_a_thread(self, request: HttpRequest) -> HttpResponseBase:
        threads = self._threads_of_probes.get(request.path_info, self._threads)
        try:
            # In a new context, so that nothing is left of the thread's last request.
            return await threads.run(lambda: Context().run(self._respond, request))
        except Busy:
            return unavailable(request, BUSY)

    def _respond(self, request: HttpRequest) -> HttpResponseBase:
        if self._public_path:
            set_script_prefix(self._public_path)
        signals.request_started.send(sender=type(self))
        response = self.get_response(request)
        if response.status_code >= 500:
            connection.close()  # Only a new one finds the new primary after a failover.
        if not response.streaming:
            response.close()
        return response
