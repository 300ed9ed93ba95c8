"""The application that beat loads: daily schedules that are all due in a moment."""

import math
import os
import time
from datetime import UTC, datetime, timedelta

from celery.signals import beat_init
from celery_app import app

__all__ = ["app"]

DAY = timedelta(days=1)
WARM_UP_SECONDS = 2


def daily(command: str, due: float) -> dict[str, object]:
    """Celery's `crontab` has no seconds, but an interval can be made to end at any time."""
    last_run_at = datetime.fromtimestamp(due, UTC) - DAY
    return {"task": "shell", "args": [command], "schedule": DAY, "last_run_at": last_run_at}


@beat_init.connect
def schedule_herd(sender, **_: object) -> None:
    due = math.ceil(time.time() + WARM_UP_SECONDS)
    herd = {
        f"herd-{number}": daily(os.environ["COMMAND"], due)
        for number in range(int(os.environ["SCHEDULES"]))
    }
    # A beat that has run for long has connected already, and has imported what it sends with.
    sender.scheduler.update_from_dict({"warm-up": daily("true", time.time()), **herd})
    os.write(1, f"The herd is due at {due}.\n".encode())
