"""A monitor's loops for alerts: checking conditions, delivering, and pinging an outside watcher."""

import logging
import time
from collections.abc import Callable
from datetime import datetime

from django.conf import settings

from monitor.dispatch import POLL_INTERVAL, FallbackSender
from tickwork.core.alerts import follow_ups, node_crashes, records
from tickwork.core.alerts.sender import send_request
from tickwork.core.alerts.sender.outcome import Undelivered
from tickwork.core.cluster.redis_link import RedisLink, probe
from tickwork.core.db.clock import database_now
from tickwork.core.db.database import retrying
from tickwork.core.db.loops import Loop
from tickwork.core.definitions import holiday_coverage
from tickwork.core.monitoring import cluster_checks, quota_checks, task_checks

logger = logging.getLogger(__name__)

CHECK_INTERVAL = 2
EXPIRY_INTERVAL = 3600
# A check's period is this many times its duration, so a large installation is checked less often.
PAUSE_FACTOR = 10
LONGEST_PAUSE = 60
REDIS_GRACE = 5


def loops(connected_for: Callable[[], float]) -> list[Loop]:
    """`connected_for` gives the seconds for which the database has taken this monitor's beats."""
    checks: list[Callable[[datetime], None]] = [
        task_checks.LackOfSuccess().note,
        task_checks.LateRuns().note,
        task_checks.SlowRuns().note,
        task_checks.close_abandoned,
        quota_checks.note_reached,
        cluster_checks.note_disks,
        retrying(node_crashes.note_returns),
        follow_ups.release_silenced,
        follow_ups.remind,
        holiday_coverage.note_running_out,
        RedisWatch(settings.TICKWORK_REDIS_URL).look,
    ]
    found = [
        Loop("Delivering alerts", FallbackSender(database_now).step, POLL_INTERVAL),
        Loop("Checking for alerts", Checks(checks).step, CHECK_INTERVAL),
        Loop("Expiring alerts", lambda: records.expire(database_now()), EXPIRY_INTERVAL),
    ]
    if settings.TICKWORK_PING_URL:
        ping = Ping(settings.TICKWORK_PING_URL, settings.TICKWORK_PING_EVERY, connected_for)
        found.append(Loop("Pinging", lambda: ping.step(database_now()), min(1, ping.period)))
    return found


class Checks:
    """Makes each check in turn, so that a costly or a failing one holds up no other."""

    def __init__(self, checks: list[Callable[[datetime], None]]) -> None:
        self._resume_at = dict.fromkeys(checks, 0.0)

    def step(self) -> None:
        failure = None
        for check, resume_at in self._resume_at.items():
            if (began := time.monotonic()) < resume_at:
                continue
            try:
                check(database_now())
            except Exception as error:
                failure = error
            else:
                pause = min(PAUSE_FACTOR * (time.monotonic() - began), LONGEST_PAUSE)
                self._resume_at[check] = began + pause
        if failure:
            raise failure


class RedisWatch:
    def __init__(self, url: str | None) -> None:
        self._link = RedisLink(url, rest=0) if url else None
        self._down_since: datetime | None = None

    def look(self, now: datetime) -> None:
        answers = self._link is None or self._link.ask(probe)
        self._down_since = None if answers else self._down_since or now
        down_for = (now - (self._down_since or now)).total_seconds()
        if answers or down_for >= REDIS_GRACE:
            cluster_checks.note_redis(now, is_down=not answers)


class Ping:
    """Tells an outside watcher that all is well. The watcher alerts when the pings stop."""

    def __init__(self, url: str, period: float, connected_for: Callable[[], float]) -> None:
        self.period = period
        self._request = send_request.SendRequest(kind="get", url=url, networks=None)
        self._connected_for = connected_for
        self._sent_at: datetime | None = None
        self._error = ""

    def step(self, now: datetime) -> None:
        if self._sent_at and abs((now - self._sent_at).total_seconds()) < self.period:
            return
        if not (self._connected_for() and cluster_checks.is_planning_healthy(now)):
            return
        self._sent_at = now
        try:
            send_request.run(self._request)
            self._error = ""
        except Undelivered as error:
            if str(error) != self._error:
                logger.warning("Could not ping TICKWORK_PING_URL. %s", error)
            self._error = str(error)
