"""Slack, Teams, PagerDuty and the rest, through Apprise."""

import io
import logging
import re
import sys
from typing import Any
from urllib.parse import unquote

import apprise

from tickwork.core.alerts.courier.errand import Errand, Undelivered

_FILE_OPTION = re.compile(r"[?&;]\s*(template|\w*file|pgp\w*)\s*=", re.IGNORECASE)
# What a chat would take for a mention, a tag or a link's label: <!here>, @all, [text](url).
_MARKUP = re.compile(r"<(?=\S)|@(?=\S)|\](?=\()")
_STATUS = re.compile(r"error=([1-5]\d\d)\b")
_ZERO_WIDTH_SPACE = "\u200b"

# Loaded now, before the deadline starts and the guard closes the file system.
apprise.Apprise.instantiate("json://example.invalid")


def check(errand: Errand) -> str:
    return str(_service(errand.url).service_name)


def send(errand: Errand) -> None:
    service = _service(errand.url)
    if service.service_name == "Pager Duty" and not getattr(service, "dedup", True):
        service.dedup, service.action = errand.thread, "map"  # A recovery resolves its incident.
    sender = apprise.Apprise()
    sender.add(service)
    body, title = as_text(errand.body), as_text(errand.title)
    log = io.StringIO()
    logging.getLogger("apprise").addHandler(logging.StreamHandler(log))
    if not sender.notify(body, title, notify_type=errand.tone, body_format="text"):
        status = _STATUS.search(log.getvalue())  # The rest of the log may quote the URL.
        how = f"answered {status[1]}" if status else "could not be reached, or refused the message"
        raise Undelivered(f"{service.service_name} {how}.")


def as_text(text: str) -> str:
    """Apprise escapes Markdown and HTML, but takes care to let mentions through."""
    return _MARKUP.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text)


def _service(url: str) -> Any:
    if _FILE_OPTION.search(unquote(url)):
        raise Undelivered("A channel's URL may not name a template, a key file or any other file.")
    asset = apprise.AppriseAsset(app_id="Tickwork", app_desc="Tickwork", async_mode=False)
    service = apprise.Apprise.instantiate(url, asset=asset)
    if service is None or not _is_remote(type(service)):
        raise Undelivered(
            "This is no URL of a web or mail service that Apprise knows. "
            "See its documentation for the form of each."
        )
    return service


def _is_remote(plugin: type) -> bool:
    """Only those that speak HTTP or SMTP. The others use the desktop, devices or programs."""
    own = [kind for kind in plugin.__mro__ if kind not in apprise.NotifyBase.__mro__]
    modules = [sys.modules[kind.__module__] for kind in own]
    return any(hasattr(module, "requests") or hasattr(module, "smtplib") for module in modules)
