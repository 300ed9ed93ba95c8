"""Storing what a node ships of its journal."""

import re
from datetime import datetime

from tickwork.common.errors import Invalid
from tickwork.core.gateway import results
from tickwork.core.logs import logs
from tickwork.core.models import JournalCursor
from tickwork.protocol import JournalPosition, LogBatch

_JOURNAL_ID = re.compile(r"[0-9a-f]{1,40}")


def position(node_id: int, journal: str) -> JournalPosition:
    cursor = logs.cursor_of(_key(node_id, journal))
    if not cursor.file:  # Release 1.0.0 stored it under the journal's id alone.
        cursor = logs.cursor_of(journal)
    return JournalPosition(journal, cursor.file, cursor.offset)


def append(node_id: int, batch: LogBatch, now: datetime) -> None:
    cursor = JournalCursor(_key(node_id, batch.after.journal), batch.after.file, batch.after.offset)
    if batch.results:
        missing = logs.lacking_results([result.token for result in batch.results])
        results.store(node_id, [each for each in batch.results if each.token in missing], now)
    pieces = [
        logs.Piece(**{**vars(chunk), "at": results.past_instant(chunk.at, now)})
        for chunk in batch.chunks
    ]
    logs.ship(pieces, cursor, node_id)


def _key(node_id: int, journal: str) -> str:
    if not _JOURNAL_ID.fullmatch(journal):
        raise Invalid({"journal": "This is no journal's id."})
    return JournalCursor.key(node_id, journal)
