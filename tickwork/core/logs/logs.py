"""Storing the output that nodes ship, and reading it back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.db.models import Max, Q

from tickwork.core.db.database import batches, id_list, retrying, statement_bytes, transactional
from tickwork.core.logs import log_quota
from tickwork.core.models import Attempt, Counted, JournalCursor, LogChunk, Stream

PAGE_CHUNKS = 64
EXPIRED = "[tickwork] this log has expired\n"
LOST = "[tickwork] output is missing here: its machine went down before it was stored\n"
# Linux writes a file out within about half a minute, so a power cut loses nothing that is older.
_UNWRITTEN_FOR = timedelta(minutes=2)
_ROW_OVERHEAD = 200


@dataclass(frozen=True, kw_only=True)
class Piece:
    token: str
    seq: int
    at: datetime
    stream: str
    thread: str
    text: str


@retrying
def cursor_of(journal_id: str) -> JournalCursor:
    stored = JournalCursor.objects.filter(pk=journal_id).first()
    return stored or JournalCursor(journal_id=journal_id)


@transactional
def ship(pieces: Sequence[Piece], cursor: JournalCursor, node_id: int | None = None) -> None:
    """Store output together with the journal position after it. Shipping twice does no harm.

    If a node is given, output for the attempts of others is left out.
    """
    if pieces:
        store(pieces, node_id)
    cursor.save()


def store(pieces: Sequence[Piece], node_id: int | None = None) -> None:
    """Inside the caller's transaction."""
    attempts = Attempt.objects.filter(token__in={piece.token for piece in pieces})
    if node_id is not None:
        attempts = attempts.filter(node=node_id)
    columns = "token", "pk", "finished_at", "run__project", "run__project__max_stored"
    rows = list(attempts.values_list(*columns))
    # An open one is not locked, or its result would wait for this output.
    expired = _hold_back_expiry({pk for _, pk, end, *_ in rows if end})
    rows = [row for row in rows if row[1] not in expired]
    attempt_ids = {token: pk for token, pk, *_ in rows}
    chunks = [
        LogChunk(
            attempt_id=attempt_ids[piece.token],
            seq=piece.seq,
            at=piece.at,
            stream=piece.stream,
            thread=piece.thread,
            text=piece.text,
        )
        for piece in pieces
        if piece.token in attempt_ids
    ]
    under_quota = {pk: project_id for _, pk, _, project_id, quota in rows if quota is not None}
    chunks = log_quota.fit(chunks, under_quota)
    _count_lines(chunks)
    for batch in _by_size(chunks):
        LogChunk.objects.bulk_create(batch, ignore_conflicts=True)


def _hold_back_expiry(attempt_ids: set[int]) -> set[int]:
    """Return the attempts whose logs have expired. No other's can before the transaction ends."""
    if not attempt_ids:
        return set()
    attempts = Attempt.objects.filter(pk__in=id_list(attempt_ids)).order_by("pk")
    states = attempts.select_for_update().values_list("pk", "log_expired")
    return attempt_ids - {pk for pk, is_expired in states if not is_expired}


def _count_lines(chunks: list[LogChunk]) -> None:
    """Count on from each log's stored chunks. A log that starts here costs no query."""
    shipped = {(chunk.attempt_id, chunk.seq) for chunk in chunks}
    before = {(attempt_id, seq - 1) for attempt_id, seq in shipped} - shipped
    counts: dict[tuple[int, int], int | None] = {key: 0 for key in before if key[1] == 0}
    for keys in batches(list(before - counts.keys())):
        # As `Q` objects, these would cost more than all the rest of shipping.
        either = " OR ".join(f"attempt_id = {pk:d} AND seq = {seq:d}" for pk, seq in keys)
        # A `RawSQL` filter would be compared with 1, and MariaDB would read every log.
        stored = LogChunk.objects.extra(where=[either])
        rows = stored.values_list("attempt", "seq", "lines_so_far")
        counts.update(((attempt_id, seq), count) for attempt_id, seq, count in rows)
    for chunk in sorted(chunks, key=lambda chunk: chunk.seq):
        if (count := counts.get((chunk.attempt_id, chunk.seq - 1))) is not None:
            chunk.lines_so_far = count + chunk.text.count("\n")
            counts[chunk.attempt_id, chunk.seq] = chunk.lines_so_far


def _by_size(chunks: list[LogChunk]) -> Iterator[list[LogChunk]]:
    if not chunks:
        return
    most, size = statement_bytes(), 0
    batch: list[LogChunk] = []
    for chunk in chunks:
        weight = len(chunk.text.encode()) + _ROW_OVERHEAD
        if batch and size + weight > most:
            yield batch
            batch, size = [], 0
        batch.append(chunk)
        size += weight
    yield batch


@retrying
def lacking_results(tokens: Sequence[str]) -> set[str]:
    """Those of these attempts for which no result from their node is stored."""
    attempts = Attempt.objects.filter(token__in=tokens, cpu_seconds=None)
    return set(attempts.values_list("token", flat=True))


@transactional
def seal(node_id: int) -> None:
    """Declare the logs of a node's crashed attempts whole, as its journal holds no more of them."""
    unheard_of = Attempt.objects.filter(counted__in=(Counted.NO, Counted.BUT_FOR_LATE_RESULT))
    crashed = unheard_of.filter(node=node_id, log_chunks=None).exclude(finished_at=None)
    for attempt_id, last in crashed.values_list("pk").annotate(Max("chunks__seq")):
        Attempt.objects.filter(pk=attempt_id, log_chunks=None).update(log_chunks=last or 0)


def mark_lost_output(node_id: int, went_down_at: datetime) -> None:
    """Inside the caller's transaction, once the journal of a machine that went down is shipped.

    A result does not wait for its output, so it may count chunks that never reached the disk.
    """
    around = went_down_at - _UNWRITTEN_FOR, went_down_at + _UNWRITTEN_FOR
    ended = Attempt.objects.filter(node=node_id, finished_at__range=around, log_chunks__gt=0)
    lacking = ended.with_log_complete().filter(Q(log_complete=False))
    for pk, token, count, at in lacking.values_list("pk", "token", "log_chunks", "finished_at"):
        assert count is not None
        assert at is not None
        last = LogChunk.objects.filter(attempt=pk, seq__lt=count).order_by("seq").last()
        notice = "\n" + LOST if last and last.text and not last.text.endswith("\n") else LOST
        first = last.seq + 1 if last else 1
        gap = Piece(token=token, seq=first, at=at, stream=Stream.SYSTEM, thread="", text=notice)
        store([gap, *(replace(gap, seq=seq + 1, text="") for seq in range(first, count))])


@retrying
def read(attempt_id: int, *, after: int = 0, limit: int = PAGE_CHUNKS) -> list[LogChunk]:
    """The chunks that follow number `after`, up to the first one that has not arrived."""
    if not after and (notice := _notice_of_expiry(attempt_id)):
        return [notice]
    chunks = LogChunk.objects.filter(attempt=attempt_id, seq__gt=after).order_by("seq")[:limit]
    # A last notice is stored with the result, so it may arrive before the output that it follows.
    return [chunk for seq, chunk in enumerate(chunks, after + 1) if chunk.seq == seq]


def pages(attempt_id: int) -> Iterator[str]:
    """The whole log as text, in flat memory."""
    after = 0
    while chunks := read(attempt_id, after=after):
        yield "".join(chunk.text for chunk in chunks)
        after = chunks[-1].seq
        if chunks[-1].pk is None:
            return
    if _notice_of_expiry(attempt_id):  # It went while it was being read.
        yield EXPIRED


@retrying
def _notice_of_expiry(attempt_id: int) -> LogChunk | None:
    """An unsaved chunk that stands for a log that has expired."""
    expired = Attempt.objects.filter(pk=attempt_id, log_expired=True)
    if not (at := expired.values_list("finished_at", flat=True).first()):
        return None
    return LogChunk(attempt_id=attempt_id, seq=1, at=at, stream=Stream.SYSTEM, text=EXPIRED)
