"""Starting the listeners of a run whose ending had to be stored without them."""

import logging
from datetime import datetime
from functools import partial

from tickwork.core.db.database import OUTAGES, retrying, transactional
from tickwork.core.models import Event, EventKind, Project, Run
from tickwork.core.runs.ending import end_runs
from tickwork.core.runs.events import task_events

logger = logging.getLogger(__name__)


def _pending() -> dict[int, Event]:
    """By run. Written this way, a database uses the index."""
    events = Event.objects.filter(ongoing__in=[True], kind=EventKind.UNANNOUNCED)
    return {int(event.subject.removeprefix("run:")): event for event in events}


@retrying
def runs_of(project: Project) -> list[int]:
    runs = Run.objects.filter(pk__in=list(_pending()), project=project)
    return sorted(runs.values_list("pk", flat=True))


@retrying
def announce_again(now: datetime) -> None:
    for run_id, event in _pending().items():
        try:
            _announce(run_id, event, now)
        except OUTAGES:
            raise
        except Exception:
            logger.exception("Could not start the tasks that listen to %s", event.subject)


@transactional
def _announce(run_id: int, event: Event, now: datetime) -> None:
    if Event.objects.filter(pk=event.pk, ongoing=True).update(ongoing=None):  # One monitor wins.
        task_events.announce(list(Run.objects.filter(pk=run_id)), partial(end_runs, now=now), now)
