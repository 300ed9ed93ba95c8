"""The figures of the alerts that have not reached their channels."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db.models import Count, Min, Q
from prometheus_client.core import Metric

from tickwork.core.models.alerts import Delivery, DeliveryState
from tickwork.core.monitoring.metrics.families import age, gauge
from tickwork.core.monitoring.metrics.work import Names

GIVEN_UP_SHOWN_FOR = timedelta(days=1)


def undelivered(projects: Names, now: datetime) -> Iterator[Metric]:
    pending = Q(state=DeliveryState.PENDING)
    given_up = Q(state=DeliveryState.FAILED, next_at__gt=now - GIVEN_UP_SHOWN_FOR)
    # Not chosen by project: the database would go through all that its channels ever delivered.
    kinds = Delivery.objects.filter(pending | given_up).values_list("channel__project", "state")
    rows = list(kinds.annotate(Count("pk"), Min("created_at")))
    counts = {(project, state): count for project, state, count, _ in rows}
    oldest = {project: at for project, state, _, at in rows if state == DeliveryState.PENDING}
    yield gauge(
        "undelivered_alerts",
        "Messages that are pending, or that failed for good in the last day.",
        ["project", "state"],
        (
            (name, state, counts.get((pk, state), 0))
            for pk, name in projects.items()
            for state in (DeliveryState.PENDING.value, DeliveryState.FAILED.value)
        ),
    )
    yield gauge(
        "undelivered_alert_age_seconds",
        "The age of the oldest pending message.",
        ["project"],
        ((name, age(oldest.get(pk), now)) for pk, name in projects.items()),
    )
