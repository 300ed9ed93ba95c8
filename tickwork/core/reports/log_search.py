"""Looking for text in the logs of many runs: newest first, and only so far in one request.

The text is matched here and not by the database. So it means the same on each of them, and is
found even where a chunk's end or a change of colour divides it.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, Self

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce
from pydantic import Field

from tickwork.common.errors import Invalid
from tickwork.core.db.indexes import along
from tickwork.core.db.scanning import Scan
from tickwork.core.logs import escapes
from tickwork.core.models import Attempt, LogChunk, Project, Run
from tickwork.core.reports import run_search
from tickwork.core.reports.run_search import Scope
from tickwork.spec.values import MAX_ID

MAX_TEXT = 200
MAX_RUNS = 2000
MAX_CHUNKS = 10_000
MAX_CHARACTERS = 16_000_000
CHUNKS_AT_ONCE = 250
CONTEXT = 160

_MOST_OPEN_LINES = 100  # In a cursor, which must fit a URL.
_LONGEST_CARRY = 4096  # Room for the text, what follows it, and their escape sequences.


class LogFilter(Scope):
    text: str = Field("", max_length=MAX_TEXT, description="Within one line, in any case.")
    thread: str | None = Field(None, description="A thread's whole name.")


class Place(NamedTuple):
    """A search goes on with the lines before this one."""

    attempt_id: int
    seq: int = 0
    line: int = 0  # Within its chunk, from 0.


class Cursor(NamedTuple):
    """Runs are taken up a batch at a time, and a request may end in the middle of one."""

    batch: range  # Of ids. It is empty between two batches.
    place: Place = Place(0)
    # The chunks of that attempt with a hit whose line may have begun before the place.
    open_lines: tuple[int, ...] = ()

    def __str__(self) -> str:
        numbers = self.batch.start, self.batch.stop, *self.place, *self.open_lines
        return "-".join(map(str, numbers))

    @classmethod
    def parse(cls, cursor: str) -> Self:
        if not re.fullmatch(r"([0-9]{1,18}-){3}[0-9]{1,9}(-[0-9]{1,9}){1,101}", cursor):
            raise Invalid({"cursor": "Use the `next` of the previous page."})
        first, end, attempt_id, seq, line, *open_lines = map(int, cursor.split("-"))
        return cls(range(first, end), Place(attempt_id, seq, line), tuple(open_lines))


@dataclass(frozen=True)
class Hit:
    attempt: Attempt
    line: int | None  # From 1. None in a notice that was stored ahead of the output before it.
    at: datetime
    stream: str
    thread: str
    before: str
    match: str
    after: str


@dataclass
class Findings:
    hits: list[Hit] = field(default_factory=list)
    next: Cursor | None = None  # None once there is nothing further to look at.
    back_to: datetime | None = None  # When the attempt started that it stopped at.
    logs: int = 0
    characters: int = 0


class _Chunk(NamedTuple):
    attempt_id: int
    seq: int
    at: datetime
    stream: str
    thread: str
    text: str
    lines_so_far: int | None

    @property
    def writer(self) -> "_Writer":
        return self.attempt_id, self.stream, self.thread


_Writer = tuple[int, str, str]  # An attempt's stream and thread, whose lines are its own.


class _OpenLine(NamedTuple):
    """A line that has its hit, and may have begun in an earlier chunk."""

    seq: int
    position: int | None  # Among the hits. None if an earlier request gave it.


def search(
    project: Project,
    by: LogFilter,
    *,
    cursor: str | None,
    limit: int,
    among: Sequence[str] | None = None,
) -> Findings:
    """The caller has seen to `by.require_known`, which a replica could not answer."""
    if "\n" in by.text:
        raise Invalid({"text": "A search finds text within one line."})
    start = Cursor.parse(cursor) if cursor else None
    logged = _logged(by)
    runs = _runs(project, by, logged, among).page(before=start and start.batch.stop, limit=MAX_RUNS)
    run_ids, older = [run.pk for run in runs.items], runs.next
    place = start.place if start and start.batch else None
    if start and place and (older or 0) < start.batch.start:
        older = start.batch.start  # Or the place would hide attempts that were never read.
    attempts = _attempts([pk for pk in run_ids if pk >= (older or 0)], logged, place)
    found = Findings()
    reader = _Reader(by, attempts, place, start.open_lines if start else ())
    if stop := reader.read(found, limit):
        batch = range(older or 0, run_ids[0] + 1)
        found.next = Cursor(batch, stop, reader.open_lines(stop.attempt_id))
        found.back_to = attempts[stop.attempt_id].started_at
    elif older:
        found.next, found.back_to = Cursor(range(older, older)), _start_of(older)
    return found


def _logged(by: LogFilter) -> QuerySet[Attempt]:
    """The attempts that may have a line for this filter."""
    attempts = Attempt.objects.with_output().exclude(log_chunks=0)
    if by.since:
        attempts = attempts.filter(_lasted_until(by.since))
    if by.until:
        attempts = attempts.filter(started_at__lt=by.until)
    if by.node:
        attempts = attempts.filter(node=run_search.node_id_of(by))
    return attempts


def _lasted_until(instant: datetime) -> Q:
    return Q(finished_at__gte=instant) | Q(finished_at=None)


def _runs(
    project: Project, by: LogFilter, logged: QuerySet[Attempt], among: Sequence[str] | None
) -> Scan[Run]:
    recent = None
    if by.since:
        recent = Run.objects.filter(_lasted_until(by.since), project=project)
        recent = along("runs_to_expire", recent.order_by("finished_at"))
    key, is_among = run_search.key_among(project, by, among)
    wanted = Q(Exists(logged.filter(run=OuterRef("pk")))) & is_among
    return Scan(Run.objects.only("pk"), key, wanted, recent)


def _attempts(
    run_ids: list[int], logged: QuerySet[Attempt], place: Place | None
) -> dict[int, Attempt]:
    rows = logged.only("run", "number", "node", "started_at").prefetch_related("node")
    end = place.attempt_id + 1 if place else MAX_ID
    return {attempt.pk: attempt for attempt in rows.filter(run__in=run_ids) if attempt.pk < end}


def _start_of(run_id: int) -> datetime | None:
    """Or of the next run, if that one is gone. A run that never started gives its due time."""
    runs = Run.objects.filter(pk__gte=run_id).order_by("pk")
    return runs.values_list(Coalesce("started_at", "due_at"), flat=True).first()


class _Reader:
    """Reads logs backwards, so the rest of a line is known by the time its start is."""

    def __init__(
        self,
        by: LogFilter,
        attempts: dict[int, Attempt],
        start: Place | None,
        open_lines: tuple[int, ...],
    ) -> None:
        self._by, self._attempts, self._start = by, attempts, start
        self._needle = _fold(by.text)
        # How each one's output goes on, up to the end of a line.
        self._carried: dict[_Writer, str] = {}
        self._open: dict[_Writer, _OpenLine] = {}
        if start and open_lines and start.attempt_id in attempts:
            for chunk in _fetch(Q(attempt=start.attempt_id, seq__in=open_lines)):
                self._open[chunk.writer] = _OpenLine(chunk.seq, None)

    def open_lines(self, attempt_id: int) -> tuple[int, ...]:
        seqs = sorted(line.seq for writer, line in self._open.items() if writer[0] == attempt_id)
        return tuple(seqs[:_MOST_OPEN_LINES])

    def read(self, found: Findings, limit: int) -> Place | None:
        """Add to the findings; return where it stopped, unless it has read all."""
        logs_read = set()
        for count, chunk in enumerate(self._chunks(), 1):
            logs_read.add(chunk.attempt_id)
            found.logs = len(logs_read)
            found.characters += len(chunk.text)
            if stop := self._add_hits(chunk, found.hits, limit):
                return stop
            if count >= MAX_CHUNKS or found.characters >= MAX_CHARACTERS:
                return Place(chunk.attempt_id, chunk.seq)
        return None

    def _add_hits(self, chunk: _Chunk, hits: list[Hit], limit: int) -> Place | None:
        last = chunk.text.count("\n")
        known = self._open.pop(chunk.writer, None) if last else self._open.get(chunk.writer)
        for index, hit in self._hits_in(chunk):
            if known and index == last:
                if known.position is not None:
                    hits[known.position] = hit  # It shows more of the same line.
                continue
            if len(hits) == limit:
                return Place(chunk.attempt_id, chunk.seq, index + 1)
            if index == 0:
                self._open[chunk.writer] = _OpenLine(chunk.seq, len(hits))
            hits.append(hit)
        return None

    def _chunks(self) -> Iterator[_Chunk]:
        older = list(self._attempts)
        if self._start and self._start.attempt_id in self._attempts:
            attempt_id, seq, line = self._start
            self._recall(attempt_id, seq + bool(line))
            yield from _backwards_from(attempt_id, seq + bool(line))
            older.remove(attempt_id)
        while older:
            chunks = _fetch(Q(attempt__in=older))
            yield from chunks
            if len(chunks) < CHUNKS_AT_ONCE:
                return
            last = chunks[-1]
            if last.seq > 1:
                yield from _backwards_from(last.attempt_id, last.seq)
            older = [pk for pk in older if pk < last.attempt_id]

    def _recall(self, attempt_id: int, seq: int) -> None:
        """Learn again how the lines go on that the previous request stopped in."""
        for chunk in _fetch(Q(attempt=attempt_id, seq__gte=seq, seq__lt=seq + CHUNKS_AT_ONCE)):
            self._carry(chunk)

    def _carry(self, chunk: _Chunk) -> str:
        """Keep the chunk's first line for the one before it; return how its last line goes on."""
        rest = self._carried.get(chunk.writer, "")
        self._carried[chunk.writer] = (chunk.text + rest)[:_LONGEST_CARRY].partition("\n")[0]
        return rest

    def _hits_in(self, chunk: _Chunk) -> Iterator[tuple[int, Hit]]:
        """The lines with a match that starts in this chunk, last first."""
        rest = self._carry(chunk)
        text = escapes.removed(chunk.text + rest)
        if not self._admits(chunk) or self._needle not in _fold(text):
            return
        lines = text.split("\n")
        last = len(lines) - 1
        own_length = len(escapes.removed(chunk.text.rpartition("\n")[2]))
        if self._start and self._start[:2] == (chunk.attempt_id, chunk.seq):
            del lines[self._start.line :]
        for index, line in reversed(list(enumerate(lines))):
            column = _fold(line).find(self._needle)
            if line and column >= 0 and (index < last or column < own_length):
                number = (
                    None if chunk.lines_so_far is None else chunk.lines_so_far - last + index + 1
                )
                yield index, self._hit(chunk, number, line.removesuffix("\r"), column)

    def _admits(self, chunk: _Chunk) -> bool:
        by = self._by
        is_in_time = (by.since or chunk.at) <= chunk.at and not (by.until and by.until <= chunk.at)
        return is_in_time and by.thread in (None, chunk.thread)

    def _hit(self, chunk: _Chunk, number: int | None, line: str, column: int) -> Hit:
        end = column + len(self._needle)
        before, after = line[:column], line[end:]
        return Hit(
            self._attempts[chunk.attempt_id],
            number,
            chunk.at,
            chunk.stream,
            chunk.thread,
            before=f"…{before[-CONTEXT:]}" if len(before) > CONTEXT else before,
            match=line[column:end],
            after=f"{after[:CONTEXT]}…" if len(after) > CONTEXT else after,
        )


def _backwards_from(attempt_id: int, seq: int) -> Iterator[_Chunk]:
    while seq > 1 and (chunks := _fetch(Q(attempt=attempt_id, seq__lt=seq))):
        yield from chunks
        seq = chunks[-1].seq


def _fetch(wanted: Q) -> list[_Chunk]:
    rows = LogChunk.objects.filter(wanted).order_by("-attempt_id", "-seq")
    return [_Chunk(*row) for row in rows.values_list(*_Chunk._fields)[:CHUNKS_AT_ONCE]]


def _fold(text: str) -> str:
    """In lower case, with each character where it was."""
    plain = text.replace("\N{LATIN CAPITAL LETTER I WITH DOT ABOVE}", "i")
    return plain.lower().replace(
        "\N{GREEK SMALL LETTER FINAL SIGMA}", "\N{GREEK SMALL LETTER SIGMA}"
    )
