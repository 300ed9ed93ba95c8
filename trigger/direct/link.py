"""When a trigger calls its gateway: on notifications, wake-ups and polls. It plans in between."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import connection

from tickwork.core.cluster import wakeups
from tickwork.core.cluster.notifications import Notification, poll_interval
from tickwork.core.db.loops import Backoff, Loop
from tickwork.core.maintenance import startup
from tickwork.core.planning.planner import Planner
from tickwork.core.sql import definition_cache
from trigger.direct.gateway import DirectGateway
from trigger.direct.notification_listener import NotificationListener
from trigger.direct.redis_heartbeat import RedisHeartbeat
from trigger.node.alarm import Alarm
from trigger.node.link import Link, News, Standing
from trigger.runner.clock import lease_clock


class DirectLink(Link):
    gateway: DirectGateway

    def __init__(self, name: str) -> None:
        self._name = name
        self._timing = settings.TICKWORK_TIMING
        self._notifications = NotificationListener(settings.TICKWORK_REDIS_URL)
        self.gateway = DirectGateway(name, self._timing, self._notifications)
        # Never longer than a heartbeat, or the end of an outage would look like a crash.
        self.longest_wait = self._timing.heartbeat
        self._planner = Planner()
        self._planning = Backoff("Planning")
        self._has_planned = False
        self._poll_at = 0.0

    def open(self, alarm: Alarm, give_up: Callable[[], object]) -> bool:
        self._notifications.start(alarm.ring)
        return startup.await_database(alarm.sleep, give_up)

    @contextmanager
    def session(self, session: str, extend_lease: Callable[[float], None]) -> Iterator[None]:
        definition_cache.start_anew()
        self._poll_at = 0.0
        url = settings.TICKWORK_REDIS_URL
        heartbeat = RedisHeartbeat(self._name, url, self._timing, extend_lease)
        self.gateway.redis_heartbeat = heartbeat
        if not url:
            yield
            return
        heartbeat.beat()  # So that the first beat to the database records the server.
        beating = self.loop("The heartbeat to Redis", heartbeat.beat, self._timing.heartbeat)
        beating.start()
        try:
            yield
        finally:
            beating.stop()

    def take_news(self) -> News:
        listener = self._notifications
        received = listener.take()
        if lease_clock() >= self._poll_at:
            self._poll_at = lease_clock() + poll_interval(listener.is_listening)
            received.update(Notification)
        has_changed = Notification.CHANGE in received
        if has_changed or Notification.DUE in received:
            self._planner.look_again()
        has_work = has_changed or Notification.WORK in received or self._has_planned
        self._has_planned = False
        return News(
            reconcile=has_changed,
            claim=has_work or listener.slot_wakeups.is_woken,
            open=has_work or listener.parent_wakeups.is_woken,
        )

    def step(self, standing: Standing) -> float:
        gateway, listener = self.gateway, self._notifications
        gateway.finish_claims()
        # After the reports, so that no due time is skipped for a run that is known to have ended.
        with wakeups.offered_first_to(listener.keep):
            self._planning.attempt(self._plan)
        gateway.opener.await_wakeups(standing.can_open)
        gateway.claimer.await_wakeups(standing.can_claim)
        if self._has_planned or listener.slot_wakeups.is_woken or listener.parent_wakeups.is_woken:
            return 0.0
        waits = [self._poll_at - lease_clock()]
        if next_at := self._planner.next_at:
            waits.append(max(self._planning.wait, (next_at - gateway.clock()).total_seconds()))
        return min(waits)

    def release(self) -> None:
        connection.close()

    def loop(self, name: str, step: Callable[[], object], interval: float) -> Loop:
        return Loop(name, step, interval)

    def _plan(self) -> None:
        self._has_planned |= self._planner.step(self.gateway.clock())
