"""The proxy that HTTPS_PROXY, HTTP_PROXY and NO_PROXY name for a host."""

from __future__ import annotations

import base64
import ipaddress
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote_to_bytes, urlsplit

from tickwork.common.errors import Invalid

# No message repeats the value, which may hold a password.
_EXAMPLE = (
    "Give it as http://HOST:PORT or http://USER:PASSWORD@HOST:PORT, "
    "with any special character percent-encoded."
)


def variables() -> dict[str, str]:
    """By their names in capitals. As for curl, one in lower case comes first."""
    names = ("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY")
    return {n: (os.environ.get(n.lower()) or os.environ.get(n, "")).strip() for n in names}


@dataclass(frozen=True)
class Proxy:
    host: str
    port: int
    headers: dict[str, str] = field(repr=False)

    @classmethod
    def on_the_way_to(
        cls, scheme: str, host: str, port: int, given: Mapping[str, str]
    ) -> Proxy | None:
        """`given` is as `variables` returns it."""
        name = f"{scheme.upper()}_PROXY"
        url = given[name]
        if not url or is_exempt(scheme, host, port, given["NO_PROXY"]):
            return None
        try:
            return cls._parse(url if "://" in url else f"http://{url}")
        except ValueError:
            raise Invalid({name: _EXAMPLE}) from None

    @classmethod
    def _parse(cls, url: str) -> Proxy:
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna").decode()
        # With a bare '/', '?' or '#' in the password, the login would be taken for the host.
        is_spilled = "@" in parts.path + parts.query + parts.fragment
        if parts.scheme != "http" or is_spilled or not re.fullmatch(r"[a-z0-9_.:%-]+", host):
            raise ValueError
        headers = {}
        if parts.username:
            login = b":".join(map(unquote_to_bytes, (parts.username, parts.password or "")))
            headers["Proxy-Authorization"] = f"Basic {base64.b64encode(login).decode()}"
        return cls(host, parts.port or 80, headers)


def is_exempt(scheme: str, host: str, port: int, no_proxy: str) -> bool:
    """Whether it names the host, a domain above it, or a range that holds it."""
    for entry in re.split(r"[,\s]+", no_proxy.lower()):
        try:
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False):
                return True
        except ValueError:
            name = entry.removeprefix(f"{scheme}://").rstrip("/")
            domain = name.removesuffix(f":{port}").lstrip("*.").strip("[]")
            if entry == "*" or (domain and f".{host}".endswith(f".{domain}")):
                return True
    return False
