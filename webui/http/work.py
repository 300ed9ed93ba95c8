"""Running the core's functions for agents, pings and sockets, and saying how they failed."""

import logging
import time
from collections.abc import Callable
from contextvars import Context
from typing import TypeVar

from django.db import close_old_connections, connection

from tickwork.common.errors import Outage, TickworkError
from tickwork.core.db import database
from webui.http.threads import Busy, Threads

T = TypeVar("T")
logger = logging.getLogger(__name__)

QUIET_FOR = 10.0  # A thousand agents meet the same trouble, and each tries again.
_logged_at: dict[type[Exception], float] = {}


async def in_thread(threads: Threads, work: Callable[[], T]) -> T:
    """It raises nothing but a `TickworkError`."""
    try:
        # In a new context, so that nothing is left of the thread's last call.
        return await threads.run(lambda: Context().run(_guarded, work))
    except Busy:
        raise Outage("The web node has more calls than it can answer.") from None


def _guarded(work: Callable[[], T]) -> T:
    try:
        close_old_connections()
        return work()
    except database.OUTAGES as error:
        connection.close()  # Only a new one finds the new primary after a failover.
        if _is_news(error):
            logger.warning("Agents, pings and open pages must wait. %s", database.explain(error))
        raise Outage("The database or the store is down, slow, full or read-only.") from None
    except TickworkError:
        raise
    except Exception as error:
        connection.close()
        if _is_news(error):
            logger.exception("A call for an agent, a ping or an open page failed")
        raise Outage("The call failed. The web node's log has the details.") from None


def _is_news(error: Exception) -> bool:
    now = time.monotonic()
    if is_news := now > _logged_at.get(type(error), -QUIET_FOR) + QUIET_FOR:
        _logged_at[type(error)] = now
    return is_news
