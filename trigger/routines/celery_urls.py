"""Reading the URL of a Celery broker or result backend.

Celery's defaults for TLS check less than a browser does, so its settings are always given.
"""

from __future__ import annotations

import ssl
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

from trigger.routines.program import PASSWORD_ADVICE, Failure

# Celery would import any module that a URL's scheme names, and its other backends read pickles.
_SCHEMES = {"broker": ("redis", "rediss", "amqp", "amqps"), "backend": ("redis", "rediss", "rpc")}
_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_CERT_REQS = {"none": ssl.CERT_NONE, "optional": ssl.CERT_REQUIRED, "required": ssl.CERT_REQUIRED}


class Server(NamedTuple):
    url: str  # Without its TLS options.
    tls: dict[str, Any] | None = None


def read(text: str, field: str, secret: str) -> list[Server]:
    """A secret may list several servers, separated by semicolons."""
    urls = [url.strip() for url in text.split(";")]
    if not all(url.partition("://")[0] in _SCHEMES[field] for url in urls):
        allowed = ", ".join(f"{scheme}://" for scheme in _SCHEMES[field])
        raise Failure(f"The {field}'s URL, in the secret {secret}, must start with {allowed}")
    return [_server(url, f"The URL in the secret {secret}") for url in urls]


def _server(text: str, subject: str) -> Server:
    try:
        url = urlsplit(text)
        _ = url.port
    except ValueError:
        raise Failure(f"{subject} is invalid. {PASSWORD_ADVICE}") from None
    options = dict(parse_qsl(url.query))
    given = {name: options.pop(name) for name in list(options) if name.startswith("ssl")}
    if url.scheme not in ("rediss", "amqps"):
        if given:
            raise Failure(f"{subject} has TLS options, so it must start with rediss:// or amqps://")
        return Server(text)
    given.pop("ssl", None)  # The scheme has said that.
    tls = _checked(given, subject)
    if url.scheme == "amqps":
        tls = {name.removeprefix("ssl_"): value for name, value in tls.items()}
        if tls.pop("check_hostname"):
            tls["server_hostname"] = url.hostname or "localhost"
    return Server(text.partition("?")[0] + (f"?{urlencode(options)}" if options else ""), tls)


def _checked(given: dict[str, str], subject: str) -> dict[str, Any]:
    for name in given.keys() & _FILES:
        try:
            Path(given[name]).open("rb").close()
        except OSError as error:
            raise Failure(f"Cannot read {name} {given[name]}: {error.strerror}") from None
    wish = given.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if wish not in _CERT_REQS:
        raise Failure(f"{subject} has an ssl_cert_reqs that is neither required nor none")
    checks_name = wish != "none" and given.get("ssl_check_hostname", "").lower() != "false"
    return {**given, "ssl_cert_reqs": _CERT_REQS[wish], "ssl_check_hostname": checks_name}
