"""`/metrics`, in the format that Prometheus reads."""

from django.http import HttpRequest, HttpResponse
from prometheus_client import generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from tickwork.common.errors import Forbidden, TooFast
from webui import policy
from webui.http.problems import too_fast
from webui.http.streams import PLAIN_TEXT

NO_TOKEN = (
    "Send the header `Authorization: Bearer TOKEN`, with TICKWORK_METRICS_TOKEN "
    "or a token of the API.\n"
)


def metrics(request: HttpRequest) -> HttpResponse:
    if request.method not in ("GET", "HEAD"):
        return HttpResponse("Use GET.\n", PLAIN_TEXT, 405, headers={"Allow": "GET, HEAD"})
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    try:
        scrape = policy.metrics_for(secret.strip()) if scheme.lower() == "bearer" else None
    except TooFast as refusal:
        return too_fast(str(refusal))
    except Forbidden as refusal:
        return HttpResponse(f"{refusal}\n", PLAIN_TEXT, 403)
    if not scrape:
        return HttpResponse(NO_TOKEN, PLAIN_TEXT, 401, headers={"WWW-Authenticate": "Bearer"})
    private = {"Cache-Control": "no-store"}
    return HttpResponse(generate_latest(scrape), CONTENT_TYPE_PLAIN_0_0_4, headers=private)
