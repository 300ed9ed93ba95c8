"""What Hive's driver, PyHive, needs beyond the usual."""

import re
import threading
from collections.abc import Callable
from typing import Any

from sqlalchemy import Engine, event

from trigger.routines.program import Failure

_POLL_SECONDS = 0.2
# Thrift's TOperationState.
_UNDER_WAY = (0, 1, 7)
_FINISHED = 2
_CHANGE = re.compile(
    r"(\s|--[^\n]*\n)*(alter|analyze|create|drop|insert|load|msck|truncate|use)\b", re.IGNORECASE
)


def canceller(engine: Engine) -> Callable[[Any], object]:
    """Threads cannot share its connection, so the one that executes polls, and cancels too."""
    asked = threading.Event()

    def execute(cursor: Any, statement: str, parameters: Any, _context: Any) -> bool:
        cursor.execute(statement, parameters, async_=True)
        while (status := cursor.poll(get_progress_update=False)).operationState in _UNDER_WAY:
            if asked.wait(_POLL_SECONDS):
                cursor.cancel()
        if status.operationState != _FINISHED:
            raise Failure(status.errorMessage or "The server did not finish the statement")
        return True

    event.listen(engine, "do_execute", execute)
    return lambda _cursor: asked.set()


def is_change(sql: str) -> bool:
    """Spark announces rows for such a statement too, and PyHive fails when it fetches them."""
    return _CHANGE.match(sql) is not None
