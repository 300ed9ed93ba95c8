"""Requests to http:// addresses. `httpx.get` loads every root certificate for each, in 35 ms."""

import ssl

import httpx

_TRUSTS_NOBODY = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def request(method, url, **options):
    return httpx.request(method, url, **{"timeout": 30, "verify": _TRUSTS_NOBODY, **options})


def answers(url):
    try:
        return request("GET", url, timeout=5, trust_env=False).status_code == 200
    except httpx.TransportError:
        return False
