"""A cap on the requests that a worker handles at once.

Under ASGI each request has a thread, and so a database connection, of its own. Without a cap, a
burst of requests would take the connections that triggers need for their heartbeats.
"""

import asyncio

from asgiref.sync import sync_to_async
from django.db import close_old_connections
from django.http import HttpRequest, HttpResponseBase
from django.utils.decorators import async_only_middleware

from webui.server.calls import Handler
from webui.server.failures import unavailable

MOST_AT_ONCE = 16
LONGEST_WAIT = 10
BUSY = "This web node has more requests than it can answer. Try again in a moment."


@async_only_middleware
def admission(get_response: Handler) -> Handler:
    places = asyncio.Semaphore(MOST_AT_ONCE)

    async def middleware(request: HttpRequest) -> HttpResponseBase:
        try:
            async with asyncio.timeout(LONGEST_WAIT):
                await places.acquire()
        except TimeoutError:
            return unavailable(request, BUSY)
        try:
            return await get_response(request)
        except asyncio.CancelledError:
            # The client has left, but the view goes on in its thread. This call queues behind it.
            await sync_to_async(close_old_connections)()
            raise
        finally:
            places.release()

    return middleware
