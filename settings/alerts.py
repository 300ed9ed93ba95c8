"""The settings of alerts."""

import re
import socket
from email.utils import parseaddr
from ipaddress import IPv4Network, IPv6Network, ip_network

from django.core.exceptions import ImproperlyConfigured

from settings import environment


def alert_networks() -> list[IPv4Network | IPv6Network]:
    name = "TICKWORK_ALERT_NETWORKS"
    entries = [entry.strip() for entry in environment.variable(name).split(",")]
    try:
        return [ip_network(entry) for entry in entries if entry]
    except ValueError as error:
        raise ImproperlyConfigured(
            f"{name} must list CIDR ranges, as in 10.0.8.0/24,fd00::/8, but {error}."
        ) from None


def alert_domains() -> list[str]:
    name = "TICKWORK_ALERT_DOMAINS"
    entries = environment.variable(name).lower().replace(",", " ").split()
    for entry in entries:
        if not re.fullmatch(r"\*|(\*?\.)?([a-z0-9_-]+\.)*[a-z][a-z0-9_-]*", entry):
            raise ImproperlyConfigured(
                f"{name} must list domains, as in example.com,hooks.example.org, or be *. "
                "It takes no scheme, port, path or address."
            )
    return [entry.removeprefix("*.").removeprefix(".") for entry in entries]


def smtp_url() -> str | None:
    name = "TICKWORK_SMTP_URL"
    url = environment.url_setting(name, ("smtp", "smtps"), "smtp://user:password@host:587")
    if url and (url.path.strip("/") or url.query):
        raise ImproperlyConfigured(f"{name} must end with its host or port.")
    return url.geturl() if url else None


def mail_from() -> str:
    name = "TICKWORK_MAIL_FROM"
    sender = environment.variable(name)
    if sender and not (sender.isprintable() and "@" in parseaddr(sender)[1]):
        raise ImproperlyConfigured(f"{name} must be an address, such as tickwork@example.com.")
    return sender or f"Tickwork <tickwork@{socket.gethostname()}>"


def ping_url() -> str | None:
    example = "https://watcher.example.com/ping/1234"
    url = environment.url_setting("TICKWORK_PING_URL", ("http", "https"), example)
    return url.geturl() if url else None


TICKWORK_ALERT_NETWORKS = alert_networks()
TICKWORK_ALERT_DOMAINS = alert_domains()
TICKWORK_SMTP_URL = smtp_url()
TICKWORK_MAIL_FROM = mail_from()
TICKWORK_PING_URL = ping_url()
TICKWORK_PING_EVERY = environment.seconds("TICKWORK_PING_EVERY", 60)
TICKWORK_LATE_AFTER = environment.seconds("TICKWORK_LATE_AFTER", 300)
