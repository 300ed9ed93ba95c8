"""Recording what happened to the installation."""

from datetime import datetime

from tickwork.core.db.database import transactional
from tickwork.core.models import Event, EventKind


def record(kind: EventKind, subject: str, message: str, now: datetime) -> None:
    Event.objects.create(kind=kind, subject=subject, message=message, created_at=now)


def begin(kind: EventKind, subject: str, message: str, now: datetime) -> None:
    """Record a condition. It lasts, and does not expire, until its `ongoing` is cleared."""
    Event.objects.create(kind=kind, subject=subject, message=message, created_at=now, ongoing=True)


@transactional
def track(kind: EventKind, conditions: dict[str, str], now: datetime) -> list[str]:
    """Record each condition (subject: message) once, for as long as it lasts; return the new."""
    ongoing = Event.objects.filter(ongoing=True, kind=kind)
    known = dict(ongoing.values_list("subject", "pk"))
    over = [pk for subject, pk in known.items() if subject not in conditions]
    Event.objects.filter(pk__in=over).update(ongoing=None)
    new = [
        Event(kind=kind, subject=subject, message=message, created_at=now, ongoing=True)
        for subject, message in conditions.items()
        if subject not in known
    ]
    Event.objects.bulk_create(new, ignore_conflicts=True)
    return [event.message for event in new]
