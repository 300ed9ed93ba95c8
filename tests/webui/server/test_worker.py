import asyncio
import gc

from django.core.handlers.asgi import ASGIHandler

from webui.server.worker import uncancelled


class Site(ASGIHandler):
    """Django's handler, round a view that never answers."""

    def __init__(self):
        self.has_begun, self.has_ended = asyncio.Event(), asyncio.Event()

    async def run_get_response(self, request):
        self.has_begun.set()
        try:
            await asyncio.Event().wait()
        finally:
            self.has_ended.set()


def test_a_request_that_is_cancelled_as_its_client_leaves_is_wound_up_in_silence(transactional_db):
    async def leave_and_cancel():
        asyncio.get_running_loop().set_exception_handler(lambda _, what: complaints.append(what))
        site, messages = Site(), asyncio.Queue()
        messages.put_nowait({"type": "http.request"})
        scope = {"type": "http", "method": "GET", "path": "/"}
        call = asyncio.create_task(uncancelled(site)(scope, messages.get, None))
        await site.has_begun.wait()

        # In one turn of the loop, as in a worker that was frozen.
        messages.put_nowait({"type": "http.disconnect"})
        call.cancel()

        await asyncio.wait_for(site.has_ended.wait(), 30)
        await asyncio.wait(asyncio.all_tasks() - {asyncio.current_task()} | {call})

    complaints = []
    asyncio.run(leave_and_cancel())
    gc.collect()

    assert not complaints
