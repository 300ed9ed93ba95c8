"""A role's first look at its database, which may be starting too."""

import logging
import time
from collections.abc import Callable

from django.conf import settings
from django.db import connection

from tickwork.core.db import database
from tickwork.core.maintenance import schema

logger = logging.getLogger(__name__)

REMINDER_INTERVAL = 60
# MySQL's errors that may be temporary. A wrong password, name or certificate is not among them.
PASSING_ERRORS = {
    1040,  # Too many connections.
    1047,  # A Galera node is not ready.
    1053,  # The server is shutting down.
    1927,  # MariaDB killed the connection.
    2002,  # No connection, as MariaDB's client says it.
    2003,  # The same, as MySQL's does.
    2005,  # Unknown host, as a stopped container is.
    2006,  # The server has gone away.
    2013,  # The connection was lost, or hangs.
    3032,  # The server is in offline mode.
}


def await_database(
    sleep: Callable[[float], object] = time.sleep, give_up: Callable[[], object] = lambda: False
) -> bool:
    """Wait until the database answers, and check its tables. False if `give_up` said so first."""
    database.use_deadlines()
    said_at = None
    while not give_up():
        try:
            schema.require_ready()
        except database.OUTAGES as error:
            if not (error.args and error.args[0] in PASSING_ERRORS):
                raise
            connection.close()
            if said_at is None or time.monotonic() - said_at > REMINDER_INTERVAL:
                logger.warning("Starting must wait. %s", database.explain(error))
                said_at = time.monotonic()
            sleep(settings.TICKWORK_TIMING.heartbeat / 2)
        else:
            if said_at is not None:
                logger.info("The database answers")
            return True
    return False
