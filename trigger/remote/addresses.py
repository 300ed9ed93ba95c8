"""Where an agent's gateway is, and the proxy on the way there."""

from __future__ import annotations

import base64
import ipaddress
import os
import re
from dataclasses import dataclass, field
from urllib.parse import SplitResult, quote, unquote, unquote_to_bytes, urlsplit

from tickwork.common.errors import Invalid

_EXAMPLE = "Give the console's address, such as https://cron.example.com."
_HOST = re.compile(r"[a-z0-9_.:%-]+")


@dataclass(frozen=True)
class Address:
    is_secure: bool
    host: str
    port: int
    path: str  # Without a slash at its end.
    query: str  # Empty, or `?shard=N` where several shards share one address.

    @classmethod
    def parse(cls, url: str, *, allow_http: bool) -> Address:
        parts, host, port = _split(url.strip(), "--url", _EXAMPLE)
        is_plain = "@" not in parts.netloc and re.fullmatch(r"(shard=[0-9]{1,2})?", parts.query)
        if parts.scheme not in ("http", "https") or not is_plain:
            raise Invalid({"--url": _EXAMPLE})
        if parts.scheme == "http" and not (allow_http or _is_loopback(host)):
            why = "Plain HTTP would show secrets to the network. Use https://, or add --allow-http."
            raise Invalid({"--url": why})
        is_secure = parts.scheme == "https"
        path = quote(parts.path.rstrip("/"), safe="/%", errors="replace")
        query = f"?{parts.query}" if parts.query else ""
        return cls(is_secure, host, port or (443 if is_secure else 80), path, query)

    def target(self, path: str) -> str:
        return f"{self.path}{path}{self.query}"

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        port = "" if self.port == (443 if self.is_secure else 80) else f":{self.port}"
        return f"{'https' if self.is_secure else 'http'}://{host}{port}{self.path}{self.query}"


@dataclass(frozen=True)
class Proxy:
    host: str
    port: int
    headers: dict[str, str] = field(repr=False)

    @classmethod
    def on_the_way_to(cls, address: Address) -> Proxy | None:
        """Plain HTTP takes none, as it could read the credential."""
        url = _variable("https_proxy")
        if not (url and address.is_secure) or _is_exempt(address):
            return None
        # No message repeats the value, which may hold a password.
        example = "Give it as http://HOST:PORT or http://USER:PASSWORD@HOST:PORT."
        parts, host, port = _split(url if "://" in url else f"http://{url}", "HTTPS_PROXY", example)
        if parts.scheme != "http":
            raise Invalid({"HTTPS_PROXY": example})
        headers = {}
        if parts.username:
            login = b":".join(map(unquote_to_bytes, (parts.username, parts.password or "")))
            headers["Proxy-Authorization"] = f"Basic {base64.b64encode(login).decode()}"
        return cls(host, port or 80, headers)


def _split(url: str, source: str, example: str) -> tuple[SplitResult, str, int | None]:
    try:
        parts = urlsplit(url)
        host, port = unquote(parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        raise Invalid({source: example}) from None
    if not _HOST.fullmatch(host):
        raise Invalid({source: example})
    return parts, host, port


def _variable(name: str) -> str:
    return (os.environ.get(name) or os.environ.get(name.upper(), "")).strip()


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _is_exempt(address: Address) -> bool:
    """Whether NO_PROXY names the host, a domain above it, or a range that holds it."""
    for entry in re.split(r"[,\s]+", _variable("no_proxy").lower()):
        try:
            if ipaddress.ip_address(address.host) in ipaddress.ip_network(entry, strict=False):
                return True
        except ValueError:
            domain = entry.removesuffix(f":{address.port}").lstrip("*.").strip("[]")
            if entry == "*" or (domain and f".{address.host}".endswith(f".{domain}")):
                return True
    return False
