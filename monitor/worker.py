"""A Celery worker that delivers alerts.

A queued Celery task holds only the id of a channel with a message due. Every worker queues it
again for as long as the outbox has that message, so nothing in Redis is worth keeping.
"""

import logging
from contextlib import suppress
from datetime import datetime

from celery import Celery, signals
from django.conf import settings
from kombu.exceptions import OperationalError
from redis import RedisError

from monitor.dispatch import MOST_AT_ONCE, POLL_INTERVAL, deliver
from settings.celery import application
from tickwork.core.cluster import services
from tickwork.core.cluster.redis_link import probe, shared_link
from tickwork.core.db.clock import database_now
from tickwork.core.db.database import OUTAGES
from tickwork.core.db.loops import Loop
from tickwork.core.delivery import sending
from tickwork.core.models import Role

logger = logging.getLogger(__name__)

TASK = "tickwork.deliver"


def run_worker(name: str, redis_url: str) -> None:
    app = application(redis_url)
    app.task(name=TASK)(_deliver)
    loops = [
        Loop("Offering alerts", lambda: _offer(app, database_now()), POLL_INTERVAL),
        Loop("Beating", lambda: _beat(name, database_now()), settings.TICKWORK_TIMING.heartbeat),
    ]

    def begin(**_: object) -> None:
        for loop in loops:
            loop.start()
        logger.info("Worker %s is delivering", name)

    def end(**_: object) -> None:
        for loop in loops:
            with suppress(RuntimeError):  # It never began, as Redis never answered.
                loop.stop(wait=POLL_INTERVAL)
        with suppress(*OUTAGES):
            services.sign_off(Role.WORKER, name)

    signals.setup_logging.connect(_keep_our_logging)
    signals.worker_ready.connect(begin)
    signals.worker_shutdown.connect(end)
    app.Worker(
        hostname=name,
        pool="threads",
        concurrency=MOST_AT_ONCE,
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    ).start()


def _deliver(channel_id: int) -> None:
    deliver(channel_id, database_now)


def _offer(app: Celery, now: datetime) -> None:
    if not (waiting := sending.waiting_channels(now)[:MOST_AT_ONCE]):
        return
    # A monitor delivers meanwhile. A pooled connection would stay with a demoted primary.
    with suppress(OperationalError, RedisError), app.connection_for_write() as connection:
        for channel_id in waiting:
            app.send_task(TASK, [channel_id], connection=connection)


def _beat(name: str, now: datetime) -> None:
    """Without Redis it cannot deliver, so it must not look alive: monitors would wait for it."""
    if shared_link().ask(probe):
        services.beat(Role.WORKER, name, now)


def _keep_our_logging(**_: object) -> None:
    """Celery would log a traceback at each try to reconnect, and lines for every task."""
    for library in ("celery", "kombu"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
