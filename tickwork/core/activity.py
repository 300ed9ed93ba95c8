"""The log lines that follow each run. They hold ids, names and numbers, and none of its text."""

import logging

from django.db import transaction

logger = logging.getLogger("tickwork.activity")


def note(message: str, **fields: object) -> None:
    logger.info(message, extra=fields)


def note_once_committed(message: str, **fields: object) -> None:
    """A transaction may be repeated, or undone."""
    if logger.isEnabledFor(logging.INFO):
        transaction.on_commit(lambda: note(message, **fields))
