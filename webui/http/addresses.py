"""Where a request came from, and the address at which the installation is reached."""

from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest

from settings import environment


def client_address(request: HttpRequest) -> str:
    """The nearest address that is not a trusted proxy's; empty if the peer has none.

    Each proxy appends its own peer to X-Forwarded-For, so what lies further left is hearsay.
    """
    address = _parse(request.META.get("REMOTE_ADDR") or "")
    hops = request.headers.get("X-Forwarded-For", "").split(",")
    while address and _is_trusted(address) and hops and (before := _parse(hops.pop())):
        address = before
    return str(address or "")


def may_be_a_proxy(address: str) -> bool:
    """Whether every user might seem to come from this address."""
    if not settings.TICKWORK_TRUSTED_PROXIES and environment.public_url():
        return True
    return not address or _is_trusted(ip_address(address))


def _is_trusted(address: IPv4Address | IPv6Address) -> bool:
    return any(address in network for network in settings.TICKWORK_TRUSTED_PROXIES)


def _parse(text: str) -> IPv4Address | IPv6Address | None:
    host = text.strip()
    if host.startswith("[") or host.count(":") == 1:  # Some proxies add the port.
        host = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    try:
        address = ip_address(host.partition("%")[0])
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def own_address(request: HttpRequest) -> str:
    """The public one; else the one that was asked, unless a better one than loopback is known."""
    known, asked = environment.console_url(), f"{request.scheme}://{request.get_host()}"
    is_better = environment.public_url() or (is_loopback(asked) and not is_loopback(known))
    return known if is_better else asked


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
