"""A message, made up for its kind of channel."""

import base64
import hmac
import json
from contextlib import suppress
from datetime import datetime
from email.utils import format_datetime
from typing import Any

from django.conf import settings

from tickwork.core.alerts import destinations, messages
from tickwork.core.alerts.courier.errand import Errand, Undelivered
from tickwork.core.alerts.destinations import EMAIL, WEBHOOK, Destination
from tickwork.core.models import AlertEvent, Delivery
from tickwork.core.models.alerts import TEST_EVENT

_TONES: dict[str, str] = {
    TEST_EVENT: "info",
    AlertEvent.RECOVERED: "success",
    AlertEvent.LATE: "warning",
    AlertEvent.SLOW: "warning",
    AlertEvent.DISK_FILLING: "warning",
    AlertEvent.QUOTA_REACHED: "warning",
}


def errand_for(delivery: Delivery, now: datetime) -> Errand:
    channel = delivery.channel
    if (destination := destinations.unseal(channel)) is None:
        raise Undelivered("The URL cannot be decrypted with TICKWORK_SECRET_KEY or its fallbacks.")
    said = messages.document(delivery)
    if channel.kind == WEBHOOK:
        return _post(destination, said, now)
    if channel.kind == EMAIL:
        return _mail(destination, said, delivery.created_at)
    return Errand(
        kind="apprise",
        url=destination.url,
        networks=_networks(),
        title=messages.title(said),
        body=messages.text(said),
        tone=_TONES.get(delivery.event, "failure"),
        thread=f"tickwork/{channel.project_id}/{delivery.subject}"[:255],
    )


def _networks() -> list[str]:
    return [str(network) for network in settings.TICKWORK_ALERT_NETWORKS]


def _post(destination: Destination, said: dict[str, Any], now: datetime) -> Errand:
    body, timestamp = json.dumps(said), str(int(now.timestamp()))
    signed = f"{said['id']}.{timestamp}.{body}".encode()
    signature = base64.b64encode(hmac.digest(_key(destination.secret), signed, "sha256")).decode()
    headers = {
        "Content-Type": "application/json",
        "Webhook-Id": said["id"],
        "Webhook-Timestamp": timestamp,
        "Webhook-Signature": f"v1,{signature}",
    }
    return Errand(
        kind="post", url=destination.url, networks=_networks(), headers=headers, body=body
    )


def _key(secret: str) -> bytes:
    if secret.startswith("whsec_"):
        with suppress(ValueError):
            return base64.b64decode(secret.removeprefix("whsec_"), validate=True)
    return secret.encode()


def _mail(destination: Destination, said: dict[str, Any], written_at: datetime) -> Errand:
    if not settings.TICKWORK_SMTP_URL:
        raise Undelivered("There is no mail server. Set TICKWORK_SMTP_URL on monitors and workers.")
    headers = {
        "From": settings.TICKWORK_MAIL_FROM,
        "To": ", ".join(destinations.recipients(destination.url)),
        "Date": format_datetime(written_at),
        "Message-ID": f"<{said['id']}@tickwork>",
        "Auto-Submitted": "auto-generated",
    }
    return Errand(
        kind="mail",
        url=settings.TICKWORK_SMTP_URL,
        networks=None,
        headers=headers,
        title=messages.title(said),
        body=messages.text(said),
    )
