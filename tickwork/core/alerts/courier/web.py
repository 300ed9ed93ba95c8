"""One HTTP request. This library follows no redirect, and asks no proxy."""

import base64
import string
from http.client import HTTPConnection, HTTPSConnection
from urllib.parse import quote, unquote, urlsplit, urlunsplit

from tickwork.core.alerts.courier.errand import Errand, Undelivered


def request(errand: Errand) -> None:
    url = urlsplit(errand.url)
    headers = {"User-Agent": "Tickwork", **errand.headers}
    if url.username:
        login = f"{unquote(url.username)}:{unquote(url.password or '')}"
        headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
    target = quote(urlunsplit(("", "", url.path or "/", url.query, "")), safe=string.punctuation)
    connect = HTTPSConnection if url.scheme == "https" else HTTPConnection
    connection = connect(url.hostname or "", url.port or connect.default_port)
    connection.request(errand.kind.upper(), target, errand.body.encode() or None, headers)
    status = connection.getresponse().status
    if 300 <= status < 400:
        raise Undelivered(f"The receiver answered {status}, a redirect. Give the final URL.")
    if not 200 <= status < 300:
        raise Undelivered(f"The receiver answered {status}.")
