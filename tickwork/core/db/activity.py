"""Logging a run's activity from inside a transaction."""

import logging

from django.db import transaction

from tickwork.common.activity import logger, note


def note_once_committed(message: str, **fields: object) -> None:
    """Log after the commit, as a transaction may be repeated or rolled back."""
    if logger.isEnabledFor(logging.INFO):
        transaction.on_commit(lambda: note(message, **fields))
