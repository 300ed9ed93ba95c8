"""A channel's URL: which kind it is, whether it may be used, and how it is kept secret."""

import json
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from django.conf import settings

from settings import environment
from tickwork.common.errors import Invalid
from tickwork.core.alerts import pasted_urls
from tickwork.core.alerts.mailto import MOST_RECIPIENTS, is_address
from tickwork.core.alerts.sender import guard, proxying, send_request
from tickwork.core.alerts.sender.outcome import Outcome
from tickwork.core.db import encryption
from tickwork.core.models import Channel

WEBHOOK = "webhook"
EMAIL = "email"

UNREADABLE = "The URL cannot be decrypted with TICKWORK_SECRET_KEY or its fallbacks."
NO_MAIL_SERVER = "There is no mail server. Set TICKWORK_SMTP_URL on web, monitor and worker roles."

# No public DNS answers for these.
_PRIVATE_DOMAINS = (".internal", ".local", ".localdomain", ".lan", ".home.arpa")
_EXAMPLES = "https://example.com/hook, mailto:ops@example.com or slack://TOKEN/#ops"


class Destination(NamedTuple):
    url: str
    secret: str  # Signs a webhook's messages.

    def __repr__(self) -> str:
        return "Destination(…)"


def seal(channel: Channel, destination: Destination) -> None:
    key = environment.secret_key()
    channel.ciphertext = encryption.encrypt(json.dumps(destination), key, _label(channel))


def unseal(channel: Channel, keys: list[str] | None = None) -> Destination | None:
    text = encryption.decrypt(
        channel.ciphertext, keys or encryption.accepted_keys(), _label(channel)
    )
    return Destination(*json.loads(text)) if text else None


def _label(channel: Channel) -> str:
    return f"channel/{channel.project_id}/{channel.name}"


def kind_of(url: str) -> str:
    """Check the URL, without a look-up or a connection. No refusal quotes it."""
    scheme, colon, _ = url.lower().partition(":")
    if not (colon and url.isprintable()):
        raise _bad(f"Give a URL on one line, such as {_EXAMPLES}.")
    if scheme in ("http", "https"):
        _check_host(url)
        return _kind_of_web(url)
    if scheme == "mailto" and recipients(url):
        return EMAIL
    if scheme == "mailto" and not url.lower().startswith("mailto://"):
        raise _bad(f"After mailto:, list 1 to {MOST_RECIPIENTS} addresses with commas between.")
    outcome = _ask_apprise(url)
    if outcome.error:
        raise _bad(outcome.error)
    return outcome.service


def _kind_of_web(url: str) -> str:
    if not (apprise_url := pasted_urls.for_apprise(url)):
        return WEBHOOK
    outcome = _ask_apprise(apprise_url)
    if outcome.is_permanent:
        raise _bad(
            "This is a chat service's host, but not a whole webhook URL of that service. Copy it "
            f"again, or end it with {pasted_urls.OWN_FORMAT} to have Tickwork's own JSON sent."
        )
    if outcome.error:
        raise _bad(outcome.error)
    return outcome.service


def _ask_apprise(url: str) -> Outcome:
    return send_request.attempt(send_request.SendRequest(kind="check", url=url, networks=[]))


def recipients(url: str) -> list[str]:
    """The addresses of a `mailto:` URL; none if it is anything more than a list of them."""
    listed = unquote(url.partition(":")[2].removeprefix("//"))
    addresses = list(dict.fromkeys(address.strip() for address in listed.split(",")))
    return (
        addresses if len(addresses) <= MOST_RECIPIENTS and all(map(is_address, addresses)) else []
    )


def _check_host(url: str) -> None:
    try:
        parts = urlsplit(url)
        host = parts.hostname if parts.port != 0 and " " not in url else None
        (host or "").encode("idna")
    except ValueError:
        host = None
    if not host:
        raise _bad("Give a URL with a host and no space, such as https://example.com/hook.")
    address = guard.written_address(host)
    if address and not guard.is_allowed(address, settings.TICKWORK_ALERT_NETWORKS):
        raise _bad(guard.PRIVATE)


def is_out_of_reach(url: str) -> bool:
    """Whether the guard will refuse the URL's host, as far as that shows without a look-up."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    host, networks = (parts.hostname or "").removesuffix("."), settings.TICKWORK_ALERT_NETWORKS
    if proxying.is_trusted(host, settings.TICKWORK_ALERT_DOMAINS):
        return False
    # In an Apprise URL, a word or a number in the host's place may be a token.
    is_web = parts.scheme in ("http", "https")
    if f".{host}".endswith(".localhost"):
        return not any(guard.is_allowed(ip_address(own), networks) for own in ("127.0.0.1", "::1"))
    if (is_web or not host.isalnum()) and (address := guard.written_address(host)):
        return not guard.is_allowed(address, networks)
    return not networks and (host.endswith(_PRIVATE_DOMAINS) or (is_web and "." not in host))


def _bad(why: str) -> Invalid:
    return Invalid({"url": why})
