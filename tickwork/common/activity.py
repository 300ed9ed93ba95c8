"""The log lines that follow each run. They hold ids, names and numbers, and none of its text."""

import logging
from collections.abc import Mapping, Sequence

from tickwork.common.log_lines import EACH

LINES_A_WRITE = 10  # This many fit into a pipe that reports itself writable.

logger = logging.getLogger("tickwork.activity")


def note(message: str, **fields: object) -> None:
    logger.info(message, extra=fields)


def note_each(message: str, lines: Sequence[Mapping[str, object]]) -> None:
    for start in range(0, len(lines), LINES_A_WRITE):
        logger.info(message, extra={EACH: lines[start : start + LINES_A_WRITE]})
