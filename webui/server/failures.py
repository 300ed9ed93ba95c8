"""The answers to requests that fail outside a route: problem documents for the API, else pages."""

import errno
import logging
import sys
import tempfile

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin
from django.views import defaults

from tickwork.common.errors import Damaged
from tickwork.core.db import database
from webui.http import public_path
from webui.http.problems import field_problem, problem
from webui.http.streams import PLAIN_TEXT

logger = logging.getLogger(__name__)

RETRY_AFTER = 5
OUTAGE = "The database is down, slow or read-only. Running tasks go on. Try again in a moment."
DISK_FULL = "The database's disk is full, so nothing can be saved. Running tasks go on."
NO_BUCKET = "The bucket that holds the files cannot be reached. Try again in a moment."
DAMAGED = "This file is missing from the storage, or damaged. The web node's log has the details."
NO_ROOM = "This web node has no room for the upload in its folder for temporary files."
UNKNOWN_HOST = "Tickwork does not answer to this host name. Set TICKWORK_PUBLIC_URL to its address."
HOOKS = "/hooks/"


def is_for_api(request: HttpRequest) -> bool:
    """Or for a webhook, whose sender is a program too."""
    return f"{request.path_info}/".startswith(("/api/", HOOKS))


def refusal(request: HttpRequest, status: int, field: str, message: str) -> HttpResponse:
    if is_for_api(request):
        return field_problem(status, field, message)
    return HttpResponse(f"{message}\n", PLAIN_TEXT, status)


def unavailable(request: HttpRequest, detail: str = OUTAGE) -> HttpResponse:
    # The page is rendered without the request, whose user and session are in the database.
    response = (
        problem(503, detail)
        if is_for_api(request)
        else HttpResponse(
            render_to_string(
                "503.html", {"is_disk_full": detail == DISK_FULL, "is_bucket": detail == NO_BUCKET}
            ),
            status=503,
        )
    )
    response["Retry-After"] = RETRY_AFTER
    return response


def answer_to_outage(request: HttpRequest, error: BaseException | None) -> HttpResponse | None:
    """A 503 if an outage led to this error. Django's sessions, for one, raise another for it."""
    while error and not isinstance(error, database.OUTAGES):
        error = error.__context__
    if not isinstance(error, database.OUTAGES):
        return None
    logger.warning("Answered 503. %s", database.explain(error))
    if isinstance(error, database.BucketOutage):
        return unavailable(request, NO_BUCKET)
    return unavailable(request, DISK_FULL if database.is_disk_full(error) else OUTAGE)


def answer_to_full_disk(request: HttpRequest, error: BaseException | None) -> HttpResponse | None:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        logger.warning("Refused an upload. %s: %s", tempfile.gettempdir(), error.strerror)
        response = refusal(request, 503, "body", NO_ROOM)
        response["Retry-After"] = RETRY_AFTER
        return response
    return None


def is_news(record: logging.LogRecord) -> bool:
    """A filter for Django's log, which would add a traceback to every 503."""
    return getattr(record, "status_code", None) != 503


class FailureMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, Damaged):
            logger.error("%s", error)
            return refusal(request, 410, "file", DAMAGED)
        return answer_to_outage(request, error) or answer_to_full_disk(request, error)

    def process_response(
        self, request: HttpRequest, response: HttpResponseBase
    ) -> HttpResponseBase:
        # django-ninja has no hook for its 405.
        if response.status_code == 405 and is_for_api(request):
            allowed = ", ".join(sorted(response["Allow"].split(", ")))
            response = problem(405, f"This route takes only {allowed}.")
            response["Allow"] = allowed
        return response


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        return refusal(request, 400, "Host", UNKNOWN_HOST)
    if outage := answer_to_outage(request, exception):
        return outage
    if is_for_api(request):
        return problem(400, "The request is malformed.")
    return defaults.bad_request(request, exception)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if is_for_api(request):
        document = public_path.of("/api/v1/openapi.json")
        return problem(404, f"There is no such route. They are listed in {document}.")
    return defaults.page_not_found(request, exception)


def server_error(request: HttpRequest) -> HttpResponse:
    error = sys.exception()
    if answer := answer_to_outage(request, error) or answer_to_full_disk(request, error):
        return answer
    if is_for_api(request):
        return problem(500, "This is a bug in Tickwork. The web node's log has the details.")
    return defaults.server_error(request)
