"""Logging that a release does not fit what it works with."""

import logging

logger = logging.getLogger(__name__)


class MismatchLog:
    """Says in a running role's log when a mismatch begins, and when it ends."""

    def __init__(self, consequence: str) -> None:
        self.mismatch = ""
        self._consequence = consequence

    def note(self, found: str) -> None:
        if found and found != self.mismatch:
            logger.error("%s. %s", self._consequence, found)
        elif self.mismatch and not found:
            logger.info("This Tickwork fits the database again")
        self.mismatch = found
