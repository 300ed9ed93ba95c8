"""Starting the listeners of a run whose ending had to be stored without them."""

import logging
from datetime import datetime
from functools import partial

from tickwork.core.db.database import OUTAGES, retrying, transactional
from tickwork.core.models import Event, EventKind, Run
from tickwork.core.runs.ending import end_runs
from tickwork.core.runs.events import task_events

logger = logging.getLogger(__name__)


@retrying
def announce_again(now: datetime) -> None:
    # Written this way, a database uses the index.
    for event in Event.objects.filter(ongoing__in=[True], kind=EventKind.UNANNOUNCED):
        try:
            _announce(event, now)
        except OUTAGES:
            raise
        except Exception:
            logger.exception("Could not start the tasks that listen to %s", event.subject)


@transactional
def _announce(event: Event, now: datetime) -> None:
    if Event.objects.filter(pk=event.pk, ongoing=True).update(ongoing=None):  # One monitor wins.
        runs = Run.objects.filter(pk=int(event.subject.removeprefix("run:")))
        task_events.announce(list(runs), partial(end_runs, now=now), now)
