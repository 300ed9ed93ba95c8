"""Where a request goes: the parts of its URL, and the proxy that the variables name for it."""

from __future__ import annotations

import re
import unicodedata
from base64 import b64encode
from dataclasses import dataclass, field
from urllib.parse import quote, unquote_to_bytes, urlsplit
from urllib.request import getproxies_environment

from tickwork.common.proxies import is_exempt

_PORTS = {"http": 80, "https": 443}
# What the URL standard leaves as it is. A percent sign stays, so nothing is encoded twice.
_SAFE_IN_PATH = "!$%&'()*+,/:;=@[\\]^|"
_SAFE_IN_QUERY = _SAFE_IN_PATH + "?`{}"


class InvalidAddress(ValueError):
    """Its message quotes no part of the URL, which may hold a password."""


@dataclass(frozen=True)
class Address:
    scheme: str
    host: str  # In ASCII, and without the brackets of an IPv6 address.
    port: int
    target: str = field(repr=False)  # The path and the query.
    login: str = field(repr=False)  # For an `Authorization` header; empty if the URL has none.

    @classmethod
    def parse(cls, url: str, subject: str = "The URL") -> Address:
        if not url.lower().startswith(("http://", "https://")):
            raise InvalidAddress(f"{subject} does not begin with http:// or https://")
        try:
            parts = urlsplit(url)
            host = _in_ascii(parts.hostname or "")
            # `urlsplit` would drop a line break without a word.
            if re.search(r"[\x00-\x1f\x7f]", url) or not re.fullmatch(r"[\w.:%-]+", host):
                raise ValueError
            port = _PORTS[parts.scheme] if parts.port is None else parts.port
            target = quote(_without_dot_segments(parts.path), _SAFE_IN_PATH) or "/"
            if "?" in url.partition("#")[0]:
                target += "?" + quote(parts.query, _SAFE_IN_QUERY)
        except ValueError:
            raise InvalidAddress(f"{subject} is invalid") from None
        pair = unquote_to_bytes(f"{parts.username or ''}:{parts.password or ''}")
        login = "" if pair == b":" else f"Basic {b64encode(pair).decode()}"
        return cls(parts.scheme, host, port, target, login)

    @property
    def host_and_port(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def authority(self) -> str:
        """As a `Host` header has it."""
        return self.host_and_port.removesuffix(f":{_PORTS[self.scheme]}")


def proxy_for(address: Address) -> Address | None:
    proxies = getproxies_environment()
    url = proxies.get(address.scheme) or proxies.get("all")
    if not url or is_exempt(address.scheme, address.host, address.port, proxies.get("no", "")):
        return None
    return Address.parse(url if "://" in url else f"http://{url}", "The proxy's URL")


def _in_ascii(host: str) -> str:
    """Python's `idna` codec follows the rules of 2003, by which straße.de is another's domain."""
    labels = re.split("[.\u3002]", unicodedata.normalize("NFKC", host).lower())
    encoded = ".".join(
        label if label.isascii() else f"xn--{label.encode('punycode').decode()}" for label in labels
    )
    return encoded.encode("idna").decode()  # This only checks the labels' lengths.


def _without_dot_segments(path: str) -> str:
    kept: list[str] = []
    for segment in path.split("/")[1:]:
        if segment == "..":
            del kept[-1:]
        elif segment != ".":
            kept.append(segment)
    return "".join(f"/{segment}" for segment in kept)
