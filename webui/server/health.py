"""`/healthz` and `/metrics`, which programs ask of each node."""

from asgiref.sync import sync_to_async
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.decorators import async_only_middleware

from tickwork.core.database import OUTAGES
from tickwork.core.models import Project
from webui.server.admission import admission
from webui.server.calls import Handler
from webui.server.failures import RETRY_AFTER
from webui.server.metrics import metrics
from webui.server.streams import PLAIN_TEXT


@async_only_middleware
def health_check(get_response: Handler) -> Handler:
    """Not views, as they precede the host check: load balancers and Prometheus ask by address."""
    probes = {"/healthz": sync_to_async(_health), "/metrics": admission(sync_to_async(metrics))}

    async def middleware(request: HttpRequest) -> HttpResponseBase:
        if not (probe := probes.get(request.path_info)):
            return await get_response(request)
        try:
            return await probe(request)
        except OUTAGES:
            retry = {"Retry-After": str(RETRY_AFTER)}
            return HttpResponse("the database does not answer\n", PLAIN_TEXT, 503, headers=retry)

    return middleware


def _health(_request: HttpRequest) -> HttpResponseBase:
    Project.objects.exists()
    return HttpResponse("ok\n", PLAIN_TEXT, headers={"Cache-Control": "no-store"})
