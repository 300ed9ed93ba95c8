"""Going through HTTPS_PROXY or HTTP_PROXY, without being led to a private address.

The guard cannot see where a proxy connects. So a name is looked up here, and the proxy is asked
for a tunnel to the address that was checked: it has no name to look up again. It is told a name
only if that is in a trusted domain, whose DNS a channel's author does not control.
"""

import re
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPException, HTTPResponse
from ipaddress import ip_address, ip_network
from types import ModuleType
from typing import Any

from tickwork.common.errors import Invalid
from tickwork.common.proxies import Proxy
from tickwork.core.alerts.sender import faults, guard
from tickwork.core.alerts.sender.outcome import Undelivered
from tickwork.core.alerts.sender.send_request import SendRequest

# These work where only the proxy has DNS, or it allows by name, with nothing to set up.
KNOWN_DOMAINS = (
    *("slack.com", "discord.com", "api.telegram.org", "chat.googleapis.com"),
    *("webhook.office.com", "api.powerplatform.com", "pagerduty.com", "opsgenie.com"),
)
LOGIN_REFUSED = "The proxy wants a login, or refused the one in HTTPS_PROXY or HTTP_PROXY."
_TRUST_IT = "add its domain to TICKWORK_ALERT_DOMAINS."
UNRESOLVED = f"The receiver's host name could not be resolved. If only the proxy can, {_TRUST_IT}"

# Its last part begins with a letter, so that no proxy reads it as a number, as some do `0x7f.1`.
_NAME = re.compile(r"([a-z0-9_-]+\.)*[a-z][a-z0-9_-]*")


def is_trusted(host: str, domains: Sequence[str]) -> bool:
    if not _NAME.fullmatch(host):
        return False
    is_any = "*" in domains and "." in host and not host.endswith(".localhost")
    return is_any or any(f".{host}".endswith(f".{each}") for each in (*KNOWN_DOMAINS, *domains))


@dataclass(frozen=True)
class Forwarding:
    """Plain HTTP goes as a request to the proxy, since most open tunnels only to port 443."""

    url: str
    headers: dict[str, str]

    def check(self, status: int) -> None:
        """A refusal that may be the proxy's is not the message's fault, so the message waits."""
        if status == 407:
            raise Undelivered(LOGIN_REFUSED)
        if status in (401, 403):
            raise Undelivered(f"The proxy, or the receiver behind it, answered {status}.")


@contextmanager
def routed(
    request: SendRequest, scheme: str, host: str, port: int | None, library: ModuleType
) -> Iterator[Forwarding | None]:
    """Within it, the library's `create_connection` leads through the proxy, if one applies."""
    host, port = host.removesuffix("."), port or (443 if scheme == "https" else 80)
    try:
        proxy = Proxy.on_the_way_to(scheme, host, port, request.proxies)
    except Invalid as refusal:
        raise Undelivered(str(refusal)) from None
    if not proxy:
        yield None
        return
    targets = _targets(request, host)
    # A proxy makes the Host header from the URL, so an address cannot stand in for a name there.
    is_forwarded = scheme == "http" and targets == [host]

    def connect(*_arguments: Any, **_options: Any) -> socket.socket:
        return _reach(proxy) if is_forwarded else _tunnel(proxy, targets, port, host)

    patched: Any = library
    usual, patched.create_connection = patched.create_connection, connect
    try:
        url = f"http://{_authority(proxy.host, proxy.port)}"
        yield Forwarding(url, proxy.headers) if is_forwarded else None
    finally:
        patched.create_connection = usual


def _targets(request: SendRequest, host: str) -> list[str]:
    """What the proxy may be asked for: the name, or else its addresses that are allowed."""
    if request.networks is None or is_trusted(host, request.domains):
        return [host]
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except socket.gaierror:
        raise Undelivered(UNRESOLVED) from None
    networks = [ip_network(network) for network in request.networks]
    addresses = dict.fromkeys(ip_address(each[4][0]) for each in found)
    if not (allowed := [each for each in addresses if guard.is_allowed(each, networks)]):
        raise Undelivered(guard.PRIVATE)
    # A proxy may lack IPv6, and be slow to say so.
    return [str(each) for each in sorted(allowed, key=lambda each: each.version)]


_create_connection = socket.create_connection  # As it is before `routed` replaces it.


def _reach(proxy: Proxy) -> socket.socket:
    try:
        with guard.connecting_to_proxy():
            return _create_connection((proxy.host, proxy.port))
    except socket.gaierror:
        raise Undelivered("The proxy's host name could not be resolved.") from None
    except OSError as error:
        raise Undelivered(f"The proxy cannot be reached. {faults.explain(error)}") from None


def _tunnel(proxy: Proxy, targets: list[str], port: int, host: str) -> socket.socket:
    for target in targets:
        connection = _reach(proxy)
        status = _ask_for_tunnel(connection, _authority(target, port), proxy)
        if 200 <= status < 300:
            return connection
        connection.close()
        if status in (401, 407):
            raise Undelivered(LOGIN_REFUSED)
    advice = "" if targets == [host] else f" If it allows only names, {_TRUST_IT}"
    raise Undelivered(f"The proxy answered {status}, and did not connect to the receiver.{advice}")


def _ask_for_tunnel(connection: socket.socket, authority: str, proxy: Proxy) -> int:
    lines = [f"CONNECT {authority} HTTP/1.1", f"Host: {authority}"]
    lines += [f"{name}: {value}" for name, value in proxy.headers.items()]
    try:
        connection.sendall("\r\n".join([*lines, "", ""]).encode())
        with HTTPResponse(connection, method="CONNECT") as answer:
            answer.begin()
            return answer.status
    except (OSError, HTTPException):
        raise Undelivered("The proxy hung up, or does not speak HTTP.") from None


def _authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
