"""What a channel may not reach: this machine, its files and programs, and private networks.

The guard is an audit hook, so it sees the very address that a socket is about to connect to.
However that was spelt, resolved or redirected to, nothing comes between the check and its use.
"""

import os
import socket
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address
from typing import Any

Networks = Sequence[IPv4Network | IPv6Network]

PRIVATE = (
    "The receiver has a loopback, link-local or private address, "
    "which is not in TICKWORK_ALERT_NETWORKS."
)
LOCAL = "A channel may not use this machine's files or programs."

_NAT64 = IPv6Network("64:ff9b::/96")
# Python before 3.11.10 takes some of the first for public. The second is a cloud's host agent.
_NOT_PUBLIC = (IPv4Network("192.0.0.0/24"), IPv4Network("168.63.129.16/32"))
_SENDING = ("socket.connect", "socket.sendto", "socket.sendmsg")
_PROGRAMS = ("subprocess.", "os.exec", "os.fork", "os.posix_spawn", "os.system", "syslog.")
_is_for_proxy = ContextVar("is_for_proxy", default=False)


def is_allowed(address: IPv4Address | IPv6Address, networks: Networks) -> bool:
    if isinstance(address, IPv6Address):
        address = _ipv4_within(address) or address
    if any(address in network for network in networks):
        return True
    if isinstance(address, IPv6Address) and address.is_site_local:
        return False
    is_special = address.is_multicast or address.is_reserved
    return address.is_global and not is_special and not any(address in n for n in _NOT_PUBLIC)


def _ipv4_within(address: IPv6Address) -> IPv4Address | None:
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour


def written_address(host: str) -> IPv4Address | IPv6Address | None:
    """The address that a URL's host spells, even as `0x7f.1`; None if it takes DNS to know."""
    try:
        found = socket.getaddrinfo(host, None, flags=socket.AI_NUMERICHOST)
    except (OSError, ValueError):
        return None
    return ip_address(found[0][4][0])


@contextmanager
def connecting_to_proxy() -> Iterator[None]:
    """The proxy's address is not allowed as such, or a channel could name it as its receiver."""
    before = _is_for_proxy.set(True)
    try:
        yield
    finally:
        _is_for_proxy.reset(before)


class Guard:
    def __init__(self, networks: Networks) -> None:
        self.refusal = ""  # Kept, because a library may swallow the error.
        self._networks = networks
        folders = ("stdlib", "platstdlib", "purelib", "platlib")
        self._libraries = tuple(f"{sysconfig.get_path(folder)}/" for folder in folders)

    def inspect(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _SENDING and arguments[1] is not None:
            self._inspect_address(arguments[1])
        elif event == "open" and not self._may_open(arguments[0]):
            raise PermissionError(LOCAL)  # Often harmless, such as a look for ~/.netrc.
        elif event.startswith(_PROGRAMS):
            self._refuse(LOCAL)

    def _inspect_address(self, address: object) -> None:
        if not isinstance(address, tuple):
            return self._refuse(LOCAL)
        try:
            is_fine = _is_for_proxy.get() or is_allowed(ip_address(address[0]), self._networks)
        except ValueError:
            is_fine = False  # A name, which the socket would resolve unseen.
        if not is_fine:
            return self._refuse(PRIVATE)
        self.refusal = ""  # Of a host's several addresses, one will do.
        return None

    def _may_open(self, file: Any) -> bool:
        if isinstance(file, int):
            return True
        path = os.path.normpath(os.fsdecode(file))
        return path.startswith(self._libraries) or path.endswith((".py", ".pyc"))

    def _refuse(self, why: str) -> None:
        self.refusal = why
        raise PermissionError(why)
