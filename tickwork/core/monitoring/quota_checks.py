"""A project that has used up a quota."""

from datetime import datetime

from django.db.models import Q

from tickwork.core.alerts import raising
from tickwork.core.alerts.raising import Trouble
from tickwork.core.db.database import retrying
from tickwork.core.models import AlertEvent, Project
from tickwork.core.monitoring.task_checks import LINGER
from tickwork.core.projects import queue_length
from tickwork.core.reports import gauges

_NOUNS = {
    "running": "running runs",
    "cpus": "CPUs",
    "memory": "memory",
    "queued": "queued runs",
    "tasks": "tasks",
    "stored": "stored bytes",
}


@retrying
def note_reached(now: datetime) -> None:
    for project in Project.objects.exclude(max_queued=None):
        queue_length.renew(project, now)
    has_one = Q(*(Q(**{f"max_{quota}__isnull": False}) for quota in _NOUNS), _connector=Q.OR)
    troubles = [
        Trouble(
            project.pk,
            f"quota:{gauge.name}",
            f"The project {project.name} has reached its quota of {_NOUNS[gauge.name]}",
        )
        for project in Project.objects.filter(has_one)
        for gauge in gauges.reached(project)
    ]
    raising.track(AlertEvent.QUOTA_REACHED, troubles, now, linger=LINGER, with_recovery=False)
