import asyncio
import gc
import threading
import time

from asgiref.sync import sync_to_async
from django.http import HttpResponse, StreamingHttpResponse

from tests.webui.server.support import P, with_token
from tickwork.core.accounts import tokens
from webui.http.streams import PLAIN_TEXT, streamed
from webui.http.threads import MOST_AT_ONCE
from webui.server.site import Site

SCOPE = {"type": "http", "method": "GET", "path": "/"}


def answering(view):
    site = Site()
    site.get_response = view
    return site


async def ignore(message):
    pass


def test_a_request_that_is_cancelled_as_its_client_leaves_is_wound_up_in_silence():
    def view(request):
        has_begun.set()
        may_end.wait(30)
        return HttpResponse()

    async def leave_and_cancel():
        asyncio.get_running_loop().set_exception_handler(lambda _, what: complaints.append(what))
        site, messages = answering(view), asyncio.Queue()
        messages.put_nowait({"type": "http.request"})
        call = asyncio.create_task(site(SCOPE, messages.get, ignore))
        assert await asyncio.to_thread(has_begun.wait, 30)

        # In one turn of the loop, as in a worker that was frozen.
        messages.put_nowait({"type": "http.disconnect"})
        call.cancel()

        await asyncio.wait([call])
        assert asyncio.all_tasks() == {asyncio.current_task()}
        may_end.set()
        while len(site._threads._free) < MOST_AT_ONCE:  # Its place comes back when the view ends.
            await asyncio.sleep(0.01)

    has_begun, may_end, complaints = threading.Event(), threading.Event(), []
    asyncio.run(leave_and_cancel())
    gc.collect()

    assert not complaints


def test_a_download_ends_when_its_client_leaves(transactional_db):
    async def endless():
        while True:
            yield b"more"
            messages.put_nowait({"type": "http.disconnect"})
            await asyncio.sleep(0)

    messages, response = asyncio.Queue(), StreamingHttpResponse(endless())
    messages.put_nowait({"type": "http.request"})

    asyncio.run(asyncio.wait_for(answering(lambda _: response)(SCOPE, messages.get, ignore), 30))

    assert response.closed


def test_static_files_have_the_guards_of_pages(web):
    path = "/static/console/live.js"

    assert web.http.get(path).headers["X-Content-Type-Options"] == "nosniff"
    assert web.http.get(path, headers={"Host": "other.invalid"}).status_code == 400
    assert web.http.get("/static/console/none.js").status_code == 404


def test_a_token_stops_working_as_soon_as_it_is_revoked(web):
    headers = with_token()
    assert web.http.get(f"{P}/tasks", headers=headers).status_code == 200

    tokens.revoke(None, tokens.of(None).get().pk)

    assert web.http.get(f"{P}/tasks", headers=headers).status_code == 401


def test_a_stream_is_closed_though_its_client_leaves_with_the_last_part():
    async def fetch():
        async def leave_at_the_end(message):
            if message == {"type": "http.response.body"}:
                # Its thread is not free at once, as on a busy machine.
                held.append(asyncio.create_task(sync_to_async(time.sleep)(0.05)))
                await asyncio.sleep(0)
                messages.put_nowait({"type": "http.disconnect"})

        messages, held = asyncio.Queue(), []
        messages.put_nowait({"type": "http.request"})
        await answering(lambda request: response)(SCOPE, messages.get, leave_at_the_end)

    response = streamed(iter(["a log"]), PLAIN_TEXT)
    asyncio.run(fetch())
    assert response.closed
