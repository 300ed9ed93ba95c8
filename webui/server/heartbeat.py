"""The web node's heartbeat."""

import logging
import secrets
import threading
from collections.abc import Callable

from django import db
from django.conf import settings

from tickwork.core.cluster import services, uptime
from tickwork.core.db import database
from tickwork.core.db.clock import database_now
from tickwork.core.db.loops import Loop
from tickwork.core.models import Role

logger = logging.getLogger(__name__)


class Heartbeat:
    def __init__(self, name: str) -> None:
        self._name = name
        # In a container, the name stays the same through a restart.
        self._server = secrets.token_hex(16)

    def run(self, stop: threading.Event, serves_agents: Callable[[float], bool]) -> None:
        interval = settings.TICKWORK_TIMING.heartbeat

        def step() -> None:
            is_serving = serves_agents(interval)
            services.beat(Role.WEB, self._name, now := database_now(), serves_agents=is_serving)
            if is_serving:
                uptime.note_serving(self._server, now)

        loop = Loop("The heartbeat", step, interval)
        loop.start()
        stop.wait()
        loop.stop()

    def sign_off(self) -> None:
        try:
            services.sign_off(Role.WEB, self._name)
        except db.Error as error:
            logger.warning("Could not sign off. %s", database.explain(error))
