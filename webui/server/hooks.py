"""`POST /hooks/{project}/{task}`. Its callers have no account: they prove a task's secret."""

import asyncio
from contextlib import suppress
from http import HTTPStatus

from channels.db import database_sync_to_async  # type: ignore[import-untyped]
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import Resolver404, resolve
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from tickwork.core.db.clock import database_now
from tickwork.core.db.database import OUTAGES
from tickwork.core.submitting.webhooks import receiving
from tickwork.core.submitting.webhooks.senders import Delivery
from webui.http.addresses import client_address
from webui.http.problems import problem, too_fast
from webui.server.failures import RETRY_AFTER

# Longer than the work for a task that exists, whose time would else give it away.
SECONDS_TO_REFUSE = 0.1


@csrf_exempt
@require_POST
def receive(request: HttpRequest, project: str, task: str) -> HttpResponse:
    try:
        receipt = receiving.receive(project, task, _delivery(request, request.body), database_now())
    except receiving.Refused as refusal:
        return _answer_to(refusal.status, str(refusal))
    skipped = {"skipped": receipt.skipped} if receipt.skipped else {}
    return JsonResponse({"run": receipt.run_id, **skipped}, status=HTTPStatus.ACCEPTED)


def _delivery(request: HttpRequest, body: bytes) -> Delivery:
    headers = {name.lower(): value for name, value in request.headers.items()}
    return Delivery(headers, body, client_address(request))


def _answer_to(status: HTTPStatus, reason: str) -> HttpResponse:
    if status == HTTPStatus.OK:
        return JsonResponse({"run": None, "ignored": reason})
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return too_fast(reason)
    response = problem(status, reason)
    if status == HTTPStatus.UNAUTHORIZED:
        response["WWW-Authenticate"] = "Bearer"
    elif status == HTTPStatus.SERVICE_UNAVAILABLE:
        response["Retry-After"] = RETRY_AFTER
    return response


def unproven() -> HttpResponse:
    return _answer_to(HTTPStatus.UNAUTHORIZED, receiving.UNPROVEN)


async def note_too_large(head: HttpRequest, why: str) -> None:
    began = asyncio.get_running_loop().time()
    await database_sync_to_async(_note_too_large)(head, why)
    await delay_refusal(began)


def _note_too_large(head: HttpRequest, why: str) -> None:
    with suppress(Resolver404, *OUTAGES):
        names = resolve(head.path_info).kwargs
        delivery = _delivery(head, b"")
        receiving.note_too_large(names["project"], names["task"], delivery, why, database_now())


async def delay_refusal(began: float) -> None:
    """`began` is by the event loop's clock. No thread waits meanwhile."""
    await asyncio.sleep(began + SECONDS_TO_REFUSE - asyncio.get_running_loop().time())
