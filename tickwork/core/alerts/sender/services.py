"""Slack, Teams, PagerDuty and the rest, through Apprise."""

import re
import sys
from dataclasses import replace
from typing import Any
from urllib.parse import unquote, urlsplit

import apprise
import requests
from apprise.conversion import convert_between
from requests.adapters import HTTPAdapter
from urllib3.util import connection

from tickwork.core.alerts.sender import proxying
from tickwork.core.alerts.sender.incident_services import each_incident
from tickwork.core.alerts.sender.outcome import Outcome, Undelivered
from tickwork.core.alerts.sender.send_request import SendRequest
from tickwork.core.alerts.sender.targets import Targets
from tickwork.core.alerts.sender.texts import Text, size_of, without_mentions

_FILE_OPTION = re.compile(r"[?&;]\s*(template|\w*file|pgp\w*)\s*=", re.IGNORECASE)
_AROUND_TITLE = 16  # For the markup that joins a title to its body.
# Less than Apprise says. ntfy takes 4,096 bytes, in JSON of 8,000 in which escapes can triple them.
_MOST_BYTES = {"ntfy": 2400}

# Loaded now, before the deadline starts and the guard closes the file system.
apprise.Apprise.instantiate("json://example.invalid")


def check(request: SendRequest, outcome: Outcome) -> None:
    outcome.service = str(_service(request.url).service_name)


def send(request: SendRequest, outcome: Outcome) -> None:
    service = _service(request.url)
    # An `optional` service would pass a failure off as a success. Retries are the outbox's.
    service.optional, service.retry = False, 0
    sender = apprise.Apprise()
    sender.add(service)
    _route_each_request(request)
    targets = Targets(service, outcome)
    title, body = _fitted(service, request.title, Text(**request.text))
    for _ in each_incident(service, request.incident_keys):
        targets.send(lambda: sender.notify(body, title, request.tone, body_format="text"))
    outcome.raise_refusals()


def _route_each_request(request: SendRequest) -> None:
    """Below the session, so that each redirect is checked too."""
    send = HTTPAdapter.send

    def routed(adapter: HTTPAdapter, prepared: Any, **options: Any) -> requests.Response:
        url = urlsplit(prepared.url)
        try:
            with proxying.routed(request, url.scheme, url.hostname, url.port, connection) as proxy:
                if not proxy:
                    return send(adapter, prepared, **options)
                prepared = prepared.copy()  # A redirect is made from the original.
                prepared.headers.update(proxy.headers)
                options["proxies"] = {"http": proxy.url}
                response = send(adapter, prepared, **options)
                proxy.check(response.status_code)
                return response
        except Undelivered as refusal:
            raise requests.ConnectionError from refusal  # What a plugin is ready for.

    HTTPAdapter.send = routed  # type: ignore[assignment, method-assign]


def _fitted(service: Any, title: str, text: Text) -> tuple[str, str]:
    """Apprise would pass a long message on whole, or cut off the link with its end."""
    form = service.resolve_format("text")

    def size(words: str) -> int:
        converted = convert_between("text", form, without_mentions(words))  # type: ignore[no-untyped-call]
        return max(size_of(converted), size_of(service.dialect_convert(converted, form)))

    room = _MOST_BYTES.get(service.service_name, service.body_maxlen)
    if service.title_maxlen <= 0:
        title, text = "", replace(text, summary=title)
    title = Text(title).fitted(lambda words: size(words) <= service.title_maxlen)
    if service.overflow_amalgamate_title:
        room -= size(title) + _AROUND_TITLE
    is_split = service.overflow_mode == apprise.OverflowMode.SPLIT
    body = text.fitted(lambda words: is_split or size(words) <= room)
    return without_mentions(title), without_mentions(body)


def _service(url: str) -> Any:
    if _FILE_OPTION.search(unquote(url)):
        raise Undelivered(
            "A channel's URL may not name a template, a key file or any other file.",
            is_permanent=True,
        )
    asset = apprise.AppriseAsset(app_id="Tickwork", app_desc="Tickwork", async_mode=False)
    service = apprise.Apprise.instantiate(url, asset=asset)
    if service is None or not _is_remote(type(service)):
        raise Undelivered(
            "This is no URL of a web or mail service that Apprise knows. "
            "See its documentation for the form of each.",
            is_permanent=True,
        )
    return service


def _is_remote(plugin: type) -> bool:
    """Only those that speak HTTP or SMTP. The others use the desktop, devices or programs."""
    own = [kind for kind in plugin.__mro__ if kind not in apprise.NotifyBase.__mro__]
    modules = [sys.modules[kind.__module__] for kind in own]
    return any(hasattr(module, "requests") or hasattr(module, "smtplib") for module in modules)
