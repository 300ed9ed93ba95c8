"""Reading a project's alerts and deliveries, acknowledging them, and letting old ones go."""

from collections import Counter
from datetime import datetime, timedelta

from django.db.models import OuterRef, Prefetch, QuerySet, Subquery

from tickwork.common.errors import Conflict, NotFound
from tickwork.core.audit import audit
from tickwork.core.db.database import BATCH_SIZE, retrying, transactional
from tickwork.core.db.indexes import newest_first
from tickwork.core.models import Alert, Channel, Delivery, DeliveryState, Project, Silence
from tickwork.spec.values import MAX_ID

KEPT_FOR = timedelta(days=90)
DELIVERIES_SHOWN = 200  # Reminders can make thousands. A message to each channel, twice, fits.


def alerts(project: Project, *, only_open: bool = False) -> QuerySet[Alert]:
    """Newest first, each ready for `latest_deliveries`."""
    if only_open:
        return newest_first(_with_deliveries(), project=project.pk, ongoing=True)
    return newest_first(_with_deliveries(), project=project.pk)


def closed_alerts(project: Project) -> QuerySet[Alert]:
    return alerts(project).filter(ongoing=None)


def _with_deliveries() -> QuerySet[Alert]:
    sent = Delivery.objects.select_related("channel").defer("message", "channel__tasks")
    latest = sent.order_by("-pk")[:DELIVERIES_SHOWN]
    return Alert.objects.prefetch_related(Prefetch("deliveries", latest, "latest_deliveries"))


def latest_deliveries(alert: Alert) -> list[Delivery]:
    """Of one that `alerts` gave: newest first, with their channels."""
    return list(vars(alert)["latest_deliveries"])


def last_of_each_channel(project: Project) -> dict[int, Delivery]:
    """By the channel's id."""
    last = Subquery(newest_first(Delivery.objects.all(), channel=OuterRef("pk")).values("pk")[:1])
    last_ids = list(Channel.objects.filter(project=project).values_list(last, flat=True))
    rows = Delivery.objects.filter(pk__in=last_ids).defer("message")
    return {delivery.channel_id: delivery for delivery in rows}


def find(project: Project, alert_id: int) -> Alert:
    rows = _with_deliveries().filter(project=project)
    if 0 < alert_id <= MAX_ID and (alert := rows.filter(pk=alert_id).first()):
        return alert
    raise NotFound(f"There is no alert {alert_id}.")


@transactional
def acknowledge(project: Project, alert_id: int, *, by: str, now: datetime) -> Alert:
    """Someone is on it: no more reminders. Its recovery is still announced."""
    alert = find(project, alert_id)
    row = Alert.objects.filter(pk=alert.pk, ongoing=True, acknowledged_at=None)
    if row.update(acknowledged_by=by, acknowledged_at=now):
        about = _described(alert)
        audit.record("alert.acknowledge", alert_id, project=project, by=by, now=now, after=about)
    alert = find(project, alert_id)
    if not alert.acknowledged_at:
        raise Conflict(f"Alert {alert_id} is closed already.")
    return alert


def _described(alert: Alert) -> dict[str, object]:
    """For the audit log, which outlives the alert."""
    tasks = Counter(case["task"] for case in alert.cases if case["task"])
    about = {"task": next(iter(tasks))} if len(tasks) == 1 else {"tasks": tasks}
    return {"event": alert.event, **about}


@retrying
def expire(now: datetime) -> None:
    before = now - KEPT_FOR
    Silence.objects.filter(until__lt=now).delete()
    old_reminders = Delivery.objects.filter(
        is_reminder=True,
        state__in=(DeliveryState.DELIVERED, DeliveryState.FAILED),
        next_at__lt=before,
    )
    for old in (Alert.objects.filter(closed_at__lt=before), old_reminders):
        while batch := list(old.values_list("pk", flat=True)[:BATCH_SIZE]):
            old.filter(pk__in=batch).delete()
