"""Leaving out the output for which a project has no room.

A chunk that is left out is still stored, without its text, so its log has no hole and can be
complete. The first of several in a row becomes the notice, which counts the bytes of them all.
"""

from collections.abc import Mapping, Sequence
from itertools import groupby

from django.db.models import Q

from tickwork.core.db.database import batches
from tickwork.core.models import LogChunk, Stream
from tickwork.core.models.projects import Storage
from tickwork.core.projects import storage
from tickwork.core.sql import bulk
from tickwork.spec.values import format_size

# With less, short chunks would still fit between long ones, and fill a log with gaps.
ROOM_TO_GO_ON = 64 * 1024

_Key = tuple[int, int]  # An attempt's id, and a chunk's number.


def fit(chunks: list[LogChunk], project_of: Mapping[int, int]) -> list[LogChunk]:
    """Count the chunks, and return what to store. `project_of` has the attempts under a quota."""
    if not project_of:
        return chunks
    counters = storage.lock(set(project_of.values()))
    counter_of = {a: counters[project] for a, project in project_of.items() if project in counters}
    kept = [chunk for chunk in chunks if chunk.attempt_id not in counter_of]
    counted = {_key(chunk): chunk for chunk in chunks if chunk.attempt_id in counter_of}
    known = _stored([*counted, *((attempt_id, seq - 1) for attempt_id, seq in counted)])
    gaps = [(each.attempt_id, each.gap_from) for each in known.values() if each.gap_from]
    known |= _stored(gaps)
    recounted: set[LogChunk] = set()
    for key in sorted(counted.keys() - known.keys()):
        chunk, counter = counted[key], counter_of[key[0]]
        before = known.get((chunk.attempt_id, chunk.seq - 1))
        known[key] = chunk
        kept.append(chunk)
        if chunk.stream == Stream.SYSTEM:
            continue
        size, gap_from = len(chunk.text.encode()), before.gap_from if before else None
        if counter.room >= max(size, ROOM_TO_GO_ON if gap_from else 0):
            counter.used += size
            continue
        _leave_out(chunk, before)
        notice = known[chunk.attempt_id, gap_from or chunk.seq]
        _add_to(notice, size, counter)
        if notice.pk:
            recounted.add(notice)
    bulk.update(list(recounted), ["text", "left_out"])
    bulk.update(list(counters.values()), ["used"])
    return kept


def _key(chunk: LogChunk) -> _Key:
    return chunk.attempt_id, chunk.seq


def _stored(keys: Sequence[_Key]) -> dict[_Key, LogChunk]:
    found = {}
    for batch in batches(sorted(set(keys))):
        logs = groupby(batch, key=lambda key: key[0])
        wanted = [Q(attempt=pk, seq__in=[seq for _, seq in same]) for pk, same in logs]
        for chunk in LogChunk.objects.filter(Q(*wanted, _connector=Q.OR)):
            found[_key(chunk)] = chunk
    return found


def _leave_out(chunk: LogChunk, before: LogChunk | None) -> None:
    is_in_line = before and not before.gap_from and not before.text.endswith("\n")
    chunk.stream, chunk.thread, chunk.text = Stream.SYSTEM, "", "\n" if is_in_line else ""
    chunk.gap_from = (before and before.gap_from) or chunk.seq


def _add_to(notice: LogChunk, size: int, counter: Storage) -> None:
    notice.left_out = (notice.left_out or 0) + size
    # "At least", as whoever follows the log sees only the first count.
    notice.text = "\n" * notice.text.startswith("\n") + (
        f"[tickwork] at least {notice.left_out:,} bytes of output are missing here: "
        f"the project may store only {format_size(counter.quota)}\n"
    )
