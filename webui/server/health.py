"""`/healthz` and `/metrics`, which programs ask of each node."""

from django.http import HttpRequest, HttpResponse, HttpResponseBase

from tickwork.core.db.database import OUTAGES
from tickwork.core.models import Project
from webui.http.handlers import Handler
from webui.http.streams import PLAIN_TEXT
from webui.server.failures import RETRY_AFTER
from webui.server.metrics import metrics


def _health(_request: HttpRequest) -> HttpResponseBase:
    Project.objects.exists()
    return HttpResponse("ok\n", PLAIN_TEXT, headers={"Cache-Control": "no-store"})


PROBES: dict[str, Handler] = {"/healthz": _health, "/metrics": metrics}


def health_check(get_response: Handler) -> Handler:
    """Not views, as they precede the host check: load balancers and Prometheus ask by address."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if not (probe := PROBES.get(request.path_info)):
            return get_response(request)
        try:
            return probe(request)
        except OUTAGES:
            retry = {"Retry-After": str(RETRY_AFTER)}
            return HttpResponse("the database does not answer\n", PLAIN_TEXT, 503, headers=retry)

    return middleware
