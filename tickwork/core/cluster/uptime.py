"""When the web nodes served, so that Tickwork's own outage is not held against a watched job."""

from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from django.conf import settings

from tickwork.core.db.database import retrying, transactional
from tickwork.core.models import Uptime

KEPT_FOR = timedelta(days=400)  # Longer than a yearly job's grace.


class Outage(NamedTuple):
    since: datetime
    until: datetime


def next_beat_within() -> timedelta:
    """A web node that takes longer than this has not been serving."""
    return timedelta(seconds=2 * settings.TICKWORK_TIMING.heartbeat + 1)


@transactional
def note_serving(server: str, now: datetime) -> None:
    unbroken = Uptime.objects.filter(server=server, until__gte=now - next_beat_within())
    if not unbroken.update(until=now):
        Uptime.objects.create(server=server, since=now, until=now)
        Uptime.objects.filter(until__lt=now - KEPT_FOR).delete()


@transactional
def note_refusals(outage: Outage) -> None:
    """Pings were refused, perhaps between two beats, or while another web node served."""
    Uptime.objects.create(server="", since=outage.since, until=outage.until)


@retrying
def served_until() -> datetime | None:
    """Of any later time, it is not known yet whether a ping could have come."""
    served = Uptime.objects.exclude(server="").order_by("-until")
    return served.values_list("until", flat=True).first()


class Outages:
    """A snapshot, which is read only when it is first asked."""

    def __init__(self, now: datetime) -> None:
        self._now = now

    def since(self, instant: datetime) -> list[Outage]:
        return [outage for outage in self._all if outage.until > instant]

    @cached_property
    def _all(self) -> list[Outage]:
        found, served = [], self._now - KEPT_FOR
        for server, since, until in Uptime.objects.order_by("since").values_list(
            "server", "since", "until"
        ):
            if not server:
                found.append(Outage(since, until))
                continue
            if since > served:
                found.append(Outage(served, since))
            served = max(served, until)
        if self._now - served > next_beat_within():
            found.append(Outage(served, self._now))
        return sorted(found)
