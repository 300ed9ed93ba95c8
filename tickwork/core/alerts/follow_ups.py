"""Later messages about an open alert: reminders, and what a silence held back."""

from collections import defaultdict
from copy import copy
from datetime import datetime, timedelta

from django.db.models import Count, Max, Q

from tickwork.core.alerts import raising
from tickwork.core.alerts.outbox import UNSENT, Audience, post
from tickwork.core.db.database import retrying, transactional
from tickwork.core.models import Alert, Channel, Delivery, DeliveryState


@retrying
def release_silenced(now: datetime) -> None:
    held = Delivery.objects.filter(state=DeliveryState.SILENCED, alert__in=raising.ongoing())
    audiences: dict[int, Audience] = {}
    freed: dict[tuple[int, str], dict[int, Delivery]] = defaultdict(dict)
    for delivery in held.select_related("alert", "channel").order_by("pk"):
        alert = delivery.alert
        audience = audiences.setdefault(alert.project_id, Audience(alert.project_id, now))
        renewed = audience.message(alert, delivery.channel)
        if not (renewed and delivery.channel.wants(alert.event)):  # The channel has been edited.
            Delivery.objects.filter(pk=delivery.pk, state=DeliveryState.SILENCED).delete()
        elif renewed.state == DeliveryState.PENDING:
            freed[delivery.channel_id, alert.event][delivery.pk] = renewed
    for renewals in freed.values():
        _release(renewals, now)


@transactional
def _release(renewals: dict[int, Delivery], now: datetime) -> None:
    """Replace held messages, by their ids: all to one channel, and of one event.

    Acknowledged or not: that ends only reminders, and a channel that has not heard of an alert
    would not hear of its recovery.
    """
    held = Delivery.objects.filter(state=DeliveryState.SILENCED)
    released = [
        copy(renewed)  # Saving changes it, and the transaction may be repeated.
        for pk, renewed in sorted(renewals.items(), key=lambda each: each[1].alert_id)
        if _lock_if_ongoing(renewed.alert_id) and held.filter(pk=pk).delete()[0]
    ]
    if released:
        post(Audience(released[0].alert.project_id, now).gathered(released))


@retrying
def remind(now: datetime) -> None:
    for channel in Channel.objects.exclude(remind_every=None):
        for alert_id in _due_for_reminder(channel, now):
            _remind(channel, alert_id, now)


def _due_for_reminder(channel: Channel, now: datetime, **only: int) -> list[int]:
    """Not while an earlier message is unsent: a receiver that recovers must not be flooded."""
    unattended = raising.ongoing().filter(project=channel.project_id, acknowledged_at=None, **only)
    sent = channel.deliveries.filter(alert__in=unattended).values("alert")
    unsent = Q(state__in=(DeliveryState.PENDING, *UNSENT))
    due = sent.annotate(last=Max("next_at"), unsent=Count("pk", filter=unsent)).filter(
        last__lte=now - timedelta(seconds=channel.remind_every or 0), unsent=0
    )
    return [row["alert"] for row in due]


@transactional
def _remind(channel: Channel, alert_id: int, now: datetime) -> None:
    alert = _lock_if_ongoing(alert_id)
    if alert and _due_for_reminder(channel, now, pk=alert_id):  # Another monitor may have, by now.
        reminder = Audience(channel.project_id, now).message(alert, channel)
        if reminder and reminder.state == DeliveryState.PENDING and channel.wants(alert.event):
            reminder.is_reminder = True
            reminder.save()


def _lock_if_ongoing(alert_id: int) -> Alert | None:
    alert = Alert.objects.select_for_update().filter(pk=alert_id).first()
    return alert if alert and alert.ongoing else None
