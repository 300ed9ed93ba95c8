"""Changing tables that a running cluster uses."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.db import OperationalError, connection

logger = logging.getLogger(__name__)

LOCK_WAIT = 1  # The least that MySQL takes.
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 5.0
_TABLE_IN_USE = (1205, 1213)  # A timeout, and a deadlock.


@contextmanager
def giving_way() -> Iterator[None]:
    """Have a change that must wait for its table step back, and try again.

    While it waits for one transaction, MySQL makes every later use of that table wait behind it.
    """
    if connection.vendor != "mysql":
        yield
        return
    _set_lock_wait(LOCK_WAIT)
    with connection.execute_wrapper(_persist):
        yield
    _set_lock_wait("DEFAULT")


def _set_lock_wait(seconds: int | str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"SET lock_wait_timeout = {seconds}")


def _persist(execute: Callable[..., Any], *statement: Any) -> Any:
    pause = FIRST_PAUSE
    while True:
        try:
            return execute(*statement)
        except OperationalError as error:
            if error.args[0] not in _TABLE_IN_USE or connection.in_atomic_block:
                raise
        time.sleep(pause)
        if pause < LONGEST_PAUSE <= 2 * pause:
            logger.warning("Waiting for a long transaction, such as a backup's, to end")
        pause = min(2 * pause, LONGEST_PAUSE)
