"""A message, formatted for its kind of channel."""

import base64
import hmac
import json
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import datetime
from email.utils import format_datetime
from typing import Any

from django.conf import settings

from tickwork.core.alerts import destinations, incidents, pasted_urls
from tickwork.core.alerts.destinations import EMAIL, Destination
from tickwork.core.alerts.sender.outcome import Undelivered
from tickwork.core.alerts.sender.send_request import SendRequest
from tickwork.core.alerts.sender.texts import size_of, without_mentions
from tickwork.core.delivery import messages
from tickwork.core.models import AlertEvent, Delivery
from tickwork.core.models.alerts import TEST_EVENT

MOST_CHAT_BYTES = 4000
MOST_SUBJECT = 200
_TONES: dict[str, str] = {
    TEST_EVENT: "info",
    AlertEvent.OUTPUT: "info",
    AlertEvent.APPROVAL: "info",
    AlertEvent.RECOVERED: "success",
    AlertEvent.LATE: "warning",
    AlertEvent.SLOW: "warning",
    AlertEvent.DISK_FILLING: "warning",
    AlertEvent.QUOTA_REACHED: "warning",
    AlertEvent.HOLIDAYS_END: "warning",
}


def request_for(delivery: Delivery, now: datetime) -> SendRequest:
    channel = delivery.channel
    if (destination := destinations.unseal(channel)) is None:
        raise Undelivered(destinations.UNREADABLE)
    said = messages.document(delivery)
    if channel.kind == EMAIL:
        return _mail(destination, said, delivery)
    url = destination.url
    # By the URL and not by the kind, as 1.0.0 stored a chat's pasted URL as a webhook.
    is_web = url.lower().startswith(("http:", "https:"))
    if not (apprise_url := pasted_urls.for_apprise(url) if is_web else url):
        return _post(destination, said, now)
    return SendRequest(
        kind="apprise",
        url=apprise_url,
        networks=_networks(),
        domains=settings.TICKWORK_ALERT_DOMAINS,
        title=messages.title(said),
        text=asdict(messages.text(said)),
        tone=_TONES.get(delivery.event, "failure"),
        incident_keys=delivery.message.get("incident_keys") or [incidents.key_of(delivery.alert)],
        settled=delivery.settled,
    )


def _networks() -> list[str]:
    return [str(network) for network in settings.TICKWORK_ALERT_NETWORKS]


def _post(destination: Destination, said: dict[str, Any], now: datetime) -> SendRequest:
    body, timestamp = json.dumps(_payload(destination.url, said)), str(int(now.timestamp()))
    signed = f"{said['id']}.{timestamp}.{body}".encode()
    signature = base64.b64encode(hmac.digest(_key(destination.secret), signed, "sha256")).decode()
    headers = {
        "Content-Type": "application/json",
        "Webhook-Id": said["id"],
        "Webhook-Timestamp": timestamp,
        "Webhook-Signature": f"v1,{signature}",
    }
    return SendRequest(
        kind="post",
        url=destination.url,
        networks=_networks(),
        domains=settings.TICKWORK_ALERT_DOMAINS,
        headers=headers,
        body=body,
    )


def _payload(url: str, said: dict[str, Any]) -> dict[str, Any]:
    if pasted_urls.takes_only_text(url):
        return {"text": _chat_text(said).replace("\n", "\n\n")}  # Teams joins single lines.
    return said | {"text": _chat_text(said)} if pasted_urls.may_want_text(url) else said


def _chat_text(said: dict[str, Any]) -> str:
    text = replace(messages.text(said), summary=messages.title(said))
    fitted = text.fitted(lambda words: size_of(without_mentions(words)) <= MOST_CHAT_BYTES)
    return without_mentions(fitted)


def _key(secret: str) -> bytes:
    if secret.startswith("whsec_"):
        with suppress(ValueError):
            return base64.b64decode(secret.removeprefix("whsec_"), validate=True)
    return secret.encode()


def _mail(destination: Destination, said: dict[str, Any], delivery: Delivery) -> SendRequest:
    if not settings.TICKWORK_SMTP_URL:
        raise Undelivered(destinations.NO_MAIL_SERVER)
    headers = {
        "From": settings.TICKWORK_MAIL_FROM,
        "Date": format_datetime(delivery.created_at),
        "Message-ID": f"<{said['id']}@tickwork>",
        "Auto-Submitted": "auto-generated",
    }
    text = messages.text(said)
    if delivery.has_output and (attempt := messages.telling_attempt(delivery)):
        text = replace(text, log=messages.whole_log(attempt), log_heading="Its output:")
    return SendRequest(
        kind="mail",
        url=settings.TICKWORK_SMTP_URL,
        networks=None,
        headers=headers,
        recipients=destinations.recipients(destination.url),
        title=messages.title(said)[:MOST_SUBJECT],
        body=str(text),
        settled=delivery.settled,
    )
