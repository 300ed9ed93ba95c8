"""Middleware by which a form takes effect once, and a repeat gets the first answer.

A repeat comes from the same browser, with the same address, content and intent. The intent is a
random text that submit.js adds. Without scripts it is the CSRF token, which no form can lack and
which is masked anew for each page.
"""

import hashlib
import json
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from http import HTTPStatus
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.core import signing
from django.db import connection
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.template.loader import render_to_string
from django.utils.cache import add_never_cache_headers

from tickwork.common.digests import digest
from tickwork.core.accounts import sent_forms
from tickwork.core.accounts.sent_forms import Sending
from tickwork.core.db.clock import database_now
from tickwork.core.db.database import OUTAGES
from webui.http.cookies import MessageCookie
from webui.http.handlers import Handler
from webui.http.streams import PLAIN_TEXT
from webui.server.failures import is_for_api

INTENT, CSRF_TOKEN = "intent", "csrfmiddlewaretoken"
LONGEST_WAIT = timedelta(seconds=30)
POLL_SECONDS = 0.05
TOO_EARLY = HTTPStatus.TOO_EARLY  # The scripts know this answer by it.
REPEATED = "This was sent before, and was not done twice. To do it again, open the form anew."
UNKNOWN = (
    "This was sent before, and its answer is not known. "
    "Check whether it took effect before you send it again."
)


def once(get_response: Handler) -> Handler:
    """It stands before the sessions and the CSRF check, as the first answer may renew both."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if request.method != "POST" or is_for_api(request) or CSRF_TOKEN not in request.POST:
            return get_response(request)
        sending = Sending(_form(request, request.COOKIES), _content(request))
        while not sent_forms.begin(sending, database_now()):
            if answer := _await_answer(request, sending):
                return answer
        return _carry_out(request, sending, get_response)

    return middleware


def _form(request: HttpRequest, cookies: Mapping[str, str]) -> str:
    names = (settings.CSRF_COOKIE_NAME, settings.SESSION_COOKIE_NAME)
    intent = request.POST.get(INTENT) or request.POST[CSRF_TOKEN]
    return json.dumps([[cookies.get(name, "") for name in names], intent, request.path])


def _content(request: HttpRequest) -> str:
    fields = [field for field in request.POST.lists() if field[0] not in (INTENT, CSRF_TOKEN)]
    files = [(name, *_identify(file)) for name, each in request.FILES.lists() for file in each]
    is_htmx = "HX-Request" in request.headers
    return digest(json.dumps([request.GET.urlencode(), is_htmx, sorted(fields), files]))


def _identify(file: Any) -> tuple[str, str]:
    checksum = hashlib.file_digest(file.file, "sha256").hexdigest()
    file.seek(0)
    return file.name, checksum


def _carry_out(request: HttpRequest, sending: Sending, get_response: Handler) -> HttpResponseBase:
    has_written = False

    def note_write(execute: Callable[..., Any], sql: str, *arguments: Any) -> Any:
        nonlocal has_written
        has_written |= sql.lstrip()[:6].upper() in ("INSERT", "UPDATE", "DELETE")
        return execute(sql, *arguments)

    with connection.execute_wrapper(note_write):
        response = get_response(request)
    # The answer matters more than its copy, without which a repeat is still not carried out.
    with suppress(*OUTAGES):
        if has_written:
            cookies = request.COOKIES | {name: c.value for name, c in response.cookies.items()}
            afterwards = Sending(_form(request, cookies), sending.content)
            sent_forms.finish(sending, {afterwards}, _pack(response, sending), database_now())
        else:
            sent_forms.cancel(sending)
    return response


def _await_answer(request: HttpRequest, sending: Sending) -> HttpResponse | None:
    """None if the first request has turned out to change nothing."""
    while first := sent_forms.find(sending):
        now = database_now()
        if packed := sent_forms.answer_of(first, sending, now):
            return _repeat(request, _unpack(packed, sending))
        if first.answer is not None or now > first.at + LONGEST_WAIT:
            return _unknown(request)
        time.sleep(POLL_SECONDS)
    return None


def _pack(response: HttpResponseBase, sending: Sending) -> str:
    # A failure says to try again, but its commit may have happened.
    if response.status_code >= 500 or not isinstance(response, HttpResponse):
        return ""
    cookies = [cookie.OutputString() for cookie in response.cookies.values()]
    parts = [response.status_code, dict(response.headers), cookies, response.text]
    return signing.dumps(parts, key=sending.content, compress=True)


def _unpack(packed: str, sending: Sending) -> HttpResponse:
    status, headers, cookies, text = signing.loads(packed, key=sending.content)
    if location := headers.get("Location"):
        response: HttpResponse = HttpResponseRedirect(location, status=status, headers=headers)
    else:
        response = HttpResponse(text, status=status, headers=headers)
    for cookie in cookies:
        response.cookies.load(cookie)
    return response


def _repeat(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    """Where it leads to another page, that says so: a second run may really have been wanted."""
    if "Location" in response or "HX-Redirect" in response:
        if first := response.cookies.get(MessageCookie.cookie_name):
            request.COOKIES[MessageCookie.cookie_name] = first.value
        storage = MessageCookie(request)
        storage.add(messages.WARNING, REPEATED)
        storage.update(response)
    return response


def _unknown(request: HttpRequest) -> HttpResponse:
    if "HX-Request" in request.headers:
        response = HttpResponse(UNKNOWN, PLAIN_TEXT, status=TOO_EARLY)
    else:
        response = HttpResponse(
            render_to_string("sent_before.html", {"why": UNKNOWN}), status=TOO_EARLY
        )
    add_never_cache_headers(response)
    return response
