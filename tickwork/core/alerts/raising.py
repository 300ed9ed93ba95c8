"""Opening and closing alerts. A problem has one open alert, however often it is seen."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import QuerySet

from tickwork.core.alerts import incidents
from tickwork.core.alerts.cases import Case
from tickwork.core.alerts.outbox import Audience
from tickwork.core.db.database import batches, transactional
from tickwork.core.models import Alert, AlertEvent, Project
from tickwork.core.models.projects import ELSEWHERE

MOST_CASES = 1000


@dataclass(frozen=True)
class Trouble:
    project_id: int
    subject: str
    summary: str
    cases: Sequence[Case] = ()
    count: int = 0  # How many runs it adds to a series.

    @property
    def key(self) -> tuple[int, str]:
        return self.project_id, self.subject


def ongoing() -> QuerySet[Alert]:
    # Written this way, a database uses the index; `ongoing=True` becomes a bare `WHERE ongoing`.
    return Alert.objects.filter(ongoing__in=[True])


def note(event: str, troubles: Sequence[Trouble], now: datetime) -> list[Alert]:
    """Open an alert for each trouble, or bring its open one up to date; return them, locked."""
    by_key = {trouble.key: trouble for trouble in troubles}
    alerts = _lock(event, by_key)
    if missing := sorted(by_key.keys() - alerts.keys()):
        blank = {"event": event, "ongoing": True, "count": 0, "opened_at": now, "seen_at": now}
        new = [Alert(project_id=project, subject=subject, **blank) for project, subject in missing]
        projects = Project.objects.in_bulk({alert.project_id for alert in new})
        for alert in new:
            alert.incident_key = incidents.new_key(projects[alert.project_id], alert.subject, event)
        Alert.objects.bulk_create(new, ignore_conflicts=True, batch_size=100)
        alerts |= _lock(event, missing)
    for key, alert in alerts.items():
        trouble = by_key[key]
        alert.summary, alert.cases = trouble.summary, list(trouble.cases[:MOST_CASES])
        alert.count, alert.seen_at = max(1, alert.count + trouble.count), now
        alert.save(update_fields=["summary", "cases", "count", "seen_at"])
    return [alerts[key] for key in by_key if key in alerts]


def _lock(event: str, keys: Iterable[tuple[int, str]]) -> dict[tuple[int, str], Alert]:
    wanted = set(keys)
    found: dict[tuple[int, str], Alert] = {}
    for subjects in batches(sorted({subject for _, subject in wanted})):
        rows = ongoing().filter(subject__in=subjects, event=event).select_for_update()
        found |= {(alert.project_id, alert.subject): alert for alert in rows}
    return {key: alert for key, alert in found.items() if key in wanted}


def tell(alerts: Sequence[Alert], now: datetime) -> None:
    by_project = defaultdict(list)
    for alert in alerts:
        by_project[alert.project_id].append(alert)
    for project_id, its_alerts in by_project.items():
        Audience(project_id, now).tell(its_alerts)


def close(rows: QuerySet[Alert], now: datetime) -> list[Alert]:
    """Return those that this call closed, so that only one caller announces it."""
    candidates = list(rows.values_list("pk", flat=True))
    closed = []
    for ids in batches(candidates):
        # By id, or MySQL would lock every row that it looked at.
        locked = Alert.objects.filter(pk__in=ids).order_by("pk").select_for_update()
        still_open = [alert for alert in locked if alert.ongoing]
        Alert.objects.filter(pk__in=[a.pk for a in still_open]).update(ongoing=None, closed_at=now)
        closed += still_open
    return closed


def recover(rows: QuerySet[Alert], now: datetime) -> None:
    for alert in close(rows, now):
        Audience(alert.project_id, now).tell_recovered([alert], f"Recovered: {alert.summary}", [])


def track(
    event: AlertEvent,
    troubles: Sequence[Trouble],
    now: datetime,
    *,
    linger: timedelta = timedelta(0),
    with_recovery: bool = True,
) -> None:
    """These are all the event's troubles at present. One that nobody saw for `linger` is over."""
    # Nearly always there is nothing to do, and SQLite's one lock is left alone.
    if troubles or ongoing().filter(event=event).exists():
        _track(event, troubles, now, linger, with_recovery)


@transactional
def _track(
    event: str, troubles: Sequence[Trouble], now: datetime, linger: timedelta, with_recovery: bool
) -> None:
    elsewhere = set(Project.objects.filter(presence__in=ELSEWHERE).values_list("pk", flat=True))
    tell(note(event, [each for each in troubles if each.project_id not in elsewhere], now), now)
    over = ongoing().filter(event=event, seen_at__lt=now - linger).exclude(project__in=elsewhere)
    (recover if with_recovery else close)(over, now)
