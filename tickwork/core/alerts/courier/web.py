"""One HTTP request. This library follows no redirect, and asks no proxy."""

import base64
import string
from http.client import HTTPConnection, HTTPSConnection
from urllib.parse import quote, unquote, urlsplit, urlunsplit

from tickwork.core.alerts.courier.errand import Errand
from tickwork.core.alerts.courier.outcome import Outcome, Undelivered, is_permanent_status


def request(errand: Errand, outcome: Outcome) -> None:
    url = urlsplit(errand.url)
    headers = {"User-Agent": "Tickwork", **errand.headers}
    if url.username:
        login = f"{unquote(url.username)}:{unquote(url.password or '')}"
        headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
    target = quote(urlunsplit(("", "", url.path or "/", url.query, "")), safe=string.punctuation)
    connect = HTTPSConnection if url.scheme == "https" else HTTPConnection
    connection = connect(url.hostname or "", url.port or connect.default_port)
    connection.request(errand.kind.upper(), target, errand.body.encode() or None, headers)
    response = connection.getresponse()
    if not 200 <= (status := response.status) < 300:
        outcome.note_retry_after(response.getheader("Retry-After"))
        advice = ", a redirect. Give the final URL" if 300 <= status < 400 else ""
        words = f"The receiver answered {status}{advice}."
        raise Undelivered(words, is_permanent=is_permanent_status(status))
