"""The log lines that follow each run. They hold ids, names and numbers, and none of its text."""

import logging
from collections.abc import Mapping, Sequence

from django.db import transaction

from tickwork.common.log_lines import EACH
from tickwork.core.db.database import batches

LINES_A_WRITE = 10  # This many fit into a pipe that reports itself writable.

logger = logging.getLogger("tickwork.activity")


def note(message: str, **fields: object) -> None:
    logger.info(message, extra=fields)


def note_each(message: str, lines: Sequence[Mapping[str, object]]) -> None:
    for batch in batches(lines, LINES_A_WRITE):
        logger.info(message, extra={EACH: batch})


def note_once_committed(message: str, **fields: object) -> None:
    """Log after the commit, as a transaction may be repeated or rolled back."""
    if logger.isEnabledFor(logging.INFO):
        transaction.on_commit(lambda: note(message, **fields))
