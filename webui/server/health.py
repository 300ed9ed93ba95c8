"""`/healthz`."""

from asgiref.sync import sync_to_async
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.decorators import async_only_middleware

from tickwork.core.database import OUTAGES
from tickwork.core.models import Project
from webui.server.calls import Handler
from webui.server.failures import RETRY_AFTER
from webui.server.streams import PLAIN_TEXT


@async_only_middleware
def health_check(get_response: Handler) -> Handler:
    """Not a view, as it must precede the host check: a load balancer asks by IP address."""

    async def middleware(request: HttpRequest) -> HttpResponseBase:
        if request.path_info == "/healthz":
            return await sync_to_async(_health)()
        return await get_response(request)

    return middleware


def _health() -> HttpResponse:
    try:
        Project.objects.exists()
    except OUTAGES:
        retry = {"Retry-After": str(RETRY_AFTER)}
        return HttpResponse("the database does not answer\n", PLAIN_TEXT, 503, headers=retry)
    return HttpResponse("ok\n", PLAIN_TEXT, headers={"Cache-Control": "no-store"})
