"""Keeping a long transaction from costing a node its lease.

SQLite has one writer at a time, so no heartbeat is recorded until the transaction ends.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from django.db import connection

from tickwork.common.errors import TooLarge
from tickwork.core.db.clock import database_now
from tickwork.core.models import Node, NodeState

MOST_SECONDS = 8.0  # Other writers give up after 10.
LEAST_SECONDS = 1.0  # Or a node that has just died would fail the smallest change.
SHARE_OF_LEASE = 2 / 3  # The rest is for the commit, and for the heartbeat that waited.


def seconds_to_spare(now: datetime) -> float:
    spare = [
        node.lease * SHARE_OF_LEASE - (now - node.beat_at).total_seconds()
        for node in Node.objects.filter(state=NodeState.ALIVE)
        if not node.is_silent(now)
    ]
    return max(LEAST_SECONDS, min([MOST_SECONDS, *spare]))


@contextmanager
def sparing_leases() -> Iterator[None]:
    """Enter it in a transaction. Once the time is up, the next statement raises `TooLarge`."""
    if connection.vendor != "sqlite":
        yield
        return
    seconds = seconds_to_spare(database_now())
    deadline = time.monotonic() + seconds

    def if_in_time(execute: Callable[..., Any], *statement: Any) -> Any:
        if time.monotonic() >= deadline:
            raise TooLarge(
                f"Nothing was saved: this took over {seconds:.0f} s, and on SQLite the nodes' "
                "heartbeats wait for it. Change fewer tasks at a time, or use MySQL."
            )
        return execute(*statement)

    with connection.execute_wrapper(if_in_time):
        yield
