"""Measuring history for the limits on its size. This only reads."""

from collections.abc import Iterator
from datetime import datetime

from tickwork.core.db.database import id_list
from tickwork.core.maintenance.retention.kept import among
from tickwork.core.maintenance.retention.progress import Line, Meter, Place
from tickwork.core.maintenance.retention.terms import SETTLED_AFTER
from tickwork.core.models import Attempt, LogChunk
from tickwork.core.projects import storage

ROWS_A_COUNT = 5000
RUNS_A_WEIGHING = 1000
CHUNKS_A_WEIGHING = 2000


def count(meter: Meter, line: Line, limit: int | None, now: datetime) -> bool:
    """Count a batch of new rows; return whether more may be waiting."""
    if limit is None:
        return False
    places = line.between(meter.reached, Place.end_of(now - SETTLED_AFTER), ROWS_A_COUNT)
    for place in places:
        meter.add(1, place, limit)
    return len(places) == ROWS_A_COUNT


def weigh(meter: Meter, runs: Line, limit: int | None, now: datetime) -> bool:
    """The same, for the bytes of the runs' logs."""
    if limit is None:
        return False
    places = runs.between(meter.reached, Place.end_of(now - SETTLED_AFTER), RUNS_A_WEIGHING)
    logs: dict[int, dict[int, int]] = {place.pk: {} for place in places}
    for run, pk, chunks in among(Attempt.objects.all(), "run", logs, "run", "pk", "log_chunks"):
        logs[run][pk] = chunks or 0
    taken = chunks = 0
    while taken < len(places) and chunks < CHUNKS_A_WEIGHING:
        chunks += sum(logs[places[taken].pk].values())
        taken += 1

    def sizes(part: list[Place]) -> Iterator[tuple[int, Place]]:
        size = _size_of({pk: length for _, run in part for pk, length in logs[run].items()})
        if size > Meter.grain(limit) and (half := len(part) // 2):
            yield from sizes(part[:half])
            yield from sizes(part[half:])
        else:
            yield size, part[-1]

    for size, place in sizes(places[:taken]) if taken else ():
        meter.add(size, place, limit)
    return taken < len(places) or taken == RUNS_A_WEIGHING


def _size_of(lengths: dict[int, int]) -> int:
    """Given each attempt's number of chunks. One query for a long log would miss its deadline."""
    chunks = LogChunk.objects.filter(attempt__in=id_list(lengths))
    size = after = 0
    while (until := after + CHUNKS_A_WEIGHING) < max(lengths.values(), default=0):
        size += storage.size_of(chunks.filter(seq__gt=after, seq__lte=until))
        after = until
    return size + storage.size_of(chunks.filter(seq__gt=after))
