"""The web node's heartbeat."""

import logging
import threading

from django import db
from django.conf import settings

from tickwork.core import database, services
from tickwork.core.clock import database_now
from tickwork.core.models import Role

logger = logging.getLogger(__name__)


class Heartbeat:
    def __init__(self, name: str) -> None:
        self._name = name
        self._is_failing = False

    def step(self) -> None:
        try:
            services.beat(Role.WEB, self._name, database_now())
        except db.Error as error:
            if not self._is_failing:
                logger.warning("%s", database.explain(error))
            self._is_failing = True
        else:
            if self._is_failing:
                logger.info("The database answers again")
            self._is_failing = False

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self.step()
            stop.wait(settings.TICKWORK_TIMING.heartbeat)

    def sign_off(self) -> None:
        try:
            services.sign_off(Role.WEB, self._name)
        except db.Error as error:
            logger.warning("Could not sign off. %s", database.explain(error))
