"""Where an agent's gateway is, and the proxy on the way there."""

from __future__ import annotations

import ipaddress
import re
from dataclasses import dataclass
from urllib.parse import SplitResult, quote, unquote, urlsplit

from tickwork.common import proxies
from tickwork.common.errors import Invalid
from tickwork.common.proxies import Proxy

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
        parts, host, port = _split(url.strip())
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

    def proxy(self) -> Proxy | None:
        """Plain HTTP takes none, as it could read the credential."""
        if not self.is_secure:
            return None
        return Proxy.on_the_way_to("https", self.host, self.port, proxies.variables())


def _split(url: str) -> tuple[SplitResult, str, int | None]:
    try:
        parts = urlsplit(url)
        host, port = unquote(parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        raise Invalid({"--url": _EXAMPLE}) from None
    if not _HOST.fullmatch(host):
        raise Invalid({"--url": _EXAMPLE})
    return parts, host, port


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
