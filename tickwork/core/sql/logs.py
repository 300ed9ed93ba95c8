"""The ends of logs, which a web node reads several times a second for all who follow them."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from operator import attrgetter
from typing import NamedTuple

from tickwork.core.db.row_mapping import shape_of
from tickwork.core.models import LogChunk
from tickwork.core.sql.statements import fetch, id_set, union


class Progress(NamedTuple):
    is_open: bool
    chunks: int | None  # How many the whole log has, once its node has said.


def progress(attempt_ids: Collection[int]) -> dict[int, Progress]:
    """Of those whose logs have not expired."""
    rows = fetch(
        "SELECT id, finished_at IS NULL, log_chunks FROM tickwork_attempt "
        f"WHERE id IN {id_set(attempt_ids)} AND NOT log_expired"
    )
    return {pk: Progress(bool(is_open), chunks) for pk, is_open, chunks in rows}


def last_chunks(wanted: Mapping[int, tuple[int, int]]) -> dict[int, list[LogChunk]]:
    """In order. For each attempt, `wanted` has the lowest number to read, and how many at most."""
    shape = shape_of(LogChunk)
    selects = [
        f"SELECT {shape.columns} FROM tickwork_logchunk "
        f"WHERE attempt_id = {pk:d} AND seq >= {lowest:d} ORDER BY seq DESC LIMIT {most:d}"
        for pk, (lowest, most) in wanted.items()
    ]
    found = defaultdict(list)
    rows = fetch(union(selects)) if selects else []
    for chunk in sorted(map(shape.read, rows), key=attrgetter("seq")):
        found[chunk.attempt_id].append(chunk)
    return found
