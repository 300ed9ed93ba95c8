"""A monitor's loops, each in a thread, until a signal ends the process."""

import logging
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta

from django.conf import settings

from monitor import alerting, expiry, planning
from monitor.watchdog import Watchdog
from tickwork.core.cluster import services
from tickwork.core.cluster.redis_link import shared_link
from tickwork.core.db.clock import database_now
from tickwork.core.db.database import OUTAGES
from tickwork.core.db.loops import Loop
from tickwork.core.maintenance.retention import housekeeping
from tickwork.core.models import Role
from tickwork.core.monitoring import parent_checks, repair, stranded_events, unannounced
from tickwork.core.planning.watched_jobs import checks
from tickwork.core.reports.statistics import rolling
from tickwork.core.runs import decisions

logger = logging.getLogger(__name__)

TIDY_INTERVAL = 3600
ROLL_UP_INTERVAL = 2
DEADLINE_INTERVAL = 1
STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT}


def run_monitor(name: str) -> None:
    interval = settings.TICKWORK_TIMING.heartbeat / 2
    watchdog = Watchdog(name, shared_link(), time.monotonic, interval)
    watching = Loop("Watching the nodes", lambda: watchdog.step(database_now), interval)
    loops = [watching, *other_loops(lambda: watchdog.connected_for)]
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)  # Threads inherit this.
    for loop in loops:
        loop.start()
    logger.info("Monitor %s is watching", name)
    signal.sigwait(STOP_SIGNALS)
    watching.stop(wait=interval)
    with suppress(*OUTAGES):
        services.sign_off(Role.MONITOR, name)


def other_loops(connected_for: Callable[[], float]) -> list[Loop]:
    """All but the watchdog's. `connected_for` gives the seconds since the last database outage."""
    timing = settings.TICKWORK_TIMING
    stuck = repair.StuckRuns()

    def repair_when_settled() -> None:
        # After an outage the triggers get a lease to catch up, before anything counts as late.
        if connected_for() > timing.lease:
            run_repairs(stuck, database_now(), patience=timedelta(seconds=timing.lease))

    return [
        _for_deadlines("Timing workflows", parent_checks.time_out_workflows),
        _for_deadlines("Timing approvals", decisions.time_out_approvals),
        _for_deadlines("Awaiting pings", checks.record_lack_of_pings),
        Loop("Planning", planning.StandbyPlanner(database_now).step, planning.INTERVAL),
        Loop("Looking for late work", repair_when_settled, 2 * timing.heartbeat),
        Loop("Tidying", lambda: housekeeping.tidy(database_now()), TIDY_INTERVAL),
        Loop("Rolling up statistics", roll_up_all, ROLL_UP_INTERVAL),
        Loop("Expiring statistics", lambda: rolling.expire(database_now()), TIDY_INTERVAL),
        *alerting.loops(connected_for),
        *expiry.loops(),
    ]


def _for_deadlines(name: str, check: Callable[[datetime], object]) -> Loop:
    return Loop(name, lambda: check(database_now()), DEADLINE_INTERVAL)


def run_repairs(stuck: repair.StuckRuns, now: datetime, *, patience: timedelta) -> None:
    repair.plan_overdue(now, patience=patience)
    stuck.free(now)
    parent_checks.give_up_on_lost_nodes(now)
    stranded_events.rearrange(now)
    unannounced.announce_again(now)
    repair.note_missing_nodes(now)


def roll_up_all() -> None:
    while True:
        began = time.monotonic()
        if not rolling.roll_up(database_now()):
            return
        # A backlog must not take a whole core, nor keep SQLite's one lock from the triggers.
        time.sleep(time.monotonic() - began)
