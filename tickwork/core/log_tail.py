"""Following a log at a bounded cost, however long it is and however fast it grows."""

from dataclasses import dataclass
from typing import Literal

from django.db.models.functions import Length

from tickwork.core import logs
from tickwork.core.database import retrying
from tickwork.core.models import Attempt, LogChunk

MAX_CHARACTERS = 1_000_000
MAX_CHUNKS = 5000
_MEASURED_AT_ONCE = 250

# `pending`: the attempt has ended, and some of its output is still to come.
State = Literal["live", "pending", "complete"]


@dataclass(frozen=True)
class Tail:
    chunks: list[LogChunk]
    skipped: bool  # Whether chunks were passed over, because too many followed them.
    state: State


@retrying
def follow(attempt_id: int, *, after: int) -> Tail:
    """The chunks that follow number `after`; if those are too many, the last of them."""
    attempt = Attempt.objects.only("finished_at", "log_chunks").get(pk=attempt_id)
    start, count = _window(attempt_id, after)
    chunks = logs.read(attempt_id, after=start, limit=count) if count else []
    last = chunks[-1].seq if chunks else after
    state: State = "live" if attempt.finished_at is None else "pending"
    if attempt.log_chunks is not None and last >= attempt.log_chunks:
        state = "complete"
    return Tail(chunks, skipped=bool(chunks) and start > after, state=state)


def _window(attempt_id: int, after: int) -> tuple[int, int]:
    """After which chunk to start, and how many to read. It is measured back from the end."""
    unread = LogChunk.objects.filter(attempt=attempt_id, seq__gt=after).order_by("-seq")
    count = characters = 0
    while sizes := list(unread.values_list("seq", Length("text"))[:_MEASURED_AT_ONCE]):
        for seq, size in sizes:
            characters += size
            if count == MAX_CHUNKS or (count and characters > MAX_CHARACTERS):
                return seq, count
            count += 1
        if len(sizes) < _MEASURED_AT_ONCE:
            break
        unread = unread.filter(seq__lt=sizes[-1][0])
    return after, count
