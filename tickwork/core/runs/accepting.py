"""Accepting events that come from outside: a webhook, a file or a boot."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

from tickwork.core.db.database import transactional
from tickwork.core.runs.ending import end_runs
from tickwork.core.runs.events.intake import Intake, NewEvent, Receipt


@transactional
def accept(events: Sequence[NewEvent], now: datetime) -> list[Receipt]:
    """Give each event its record, unless its key has one already."""
    intake = Intake({event.task_id for event in events}, now, may_wait=True)
    return intake.record(events, partial(end_runs, now=now))
