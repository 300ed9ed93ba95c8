"""Telling the audit log where each request comes from."""

from django.http import HttpRequest, HttpResponseBase

from tickwork.core.audit import audit
from tickwork.core.models import Via
from webui.http.addresses import client_address
from webui.http.handlers import Handler


def note_origin(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        with audit.coming_from(_origin_of(request)):
            return get_response(request)

    return middleware


def _origin_of(request: HttpRequest) -> audit.Origin:
    address = client_address(request)
    if request.path_info.startswith("/api/"):
        given = vars(request)
        return audit.Origin(
            Via.API, address, lambda: given["auth"].name, lambda: given["auth"].is_superuser
        )
    return audit.Origin(
        Via.CONSOLE,
        address,
        lambda: request.user.get_username(),
        lambda: request.user.is_superuser,
    )
