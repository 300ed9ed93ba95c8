"""Reading any part of a log at a bounded cost, however long it is and however fast it grows.

Lines are numbered as in the downloaded file. A reader moves by places, not by lines, since one
line may be longer than anything that should be sent at once.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tickwork.core.db.database import retrying
from tickwork.core.logs import escapes
from tickwork.core.models import LogChunk
from tickwork.core.sql import logs as log_sql

# The most that one read returns, and the most that it looks through.
MAX_FRAGMENTS = 200
MAX_FRAGMENTS_TO_KEEP_UP = 1000  # Forwards in a live log.
MAX_CHARACTERS = 150_000
MAX_CHUNKS_SCANNED = 4000
MAX_CHARACTERS_SCANNED = 4_000_000

MAX_NEWEST_CHUNKS = 16  # Those that come with a log's extent.
MAX_THREADS = 100
_FEWEST_AT_ONCE, _MOST_AT_ONCE = 4, 128

# `pending`: the attempt has ended, and some of its output is still to come.
State = Literal["live", "pending", "complete"]


class Place(NamedTuple):
    """Just before a character of a chunk. Places compare in the log's order."""

    seq: int
    offset: int = 0


START = Place(1)


class Fragment(NamedTuple):
    """As much of one line as lies in one chunk. Only `read_newest` leaves several in one."""

    line: int
    chunk: LogChunk
    offset: int
    text: str

    @property
    def start(self) -> Place:
        return Place(self.chunk.seq, self.offset)

    @property
    def end(self) -> Place:
        offset = self.offset + len(self.text)
        is_last = offset == len(self.chunk.text)
        return Place(self.chunk.seq + 1) if is_last else Place(self.chunk.seq, offset)


@dataclass(frozen=True)
class Filter:
    """An empty field lets everything through."""

    stream: str = ""
    thread: str = ""
    text: str = ""

    def admits(self, chunk: LogChunk) -> bool:
        return self.stream in ("", chunk.stream) and self.thread in ("", chunk.thread)

    def finds(self, output: str) -> bool:
        return not self.text or self.text.lower() in escapes.removed(output).lower()


EVERYTHING = Filter()


@dataclass(frozen=True)
class Extent:
    """A log as far as it has arrived."""

    attempt_id: int
    chunks: int
    lines: int
    state: State
    newest: Sequence[LogChunk] = field(default=(), compare=False)  # Its last chunks, in order.

    @property
    def end(self) -> Place:
        return Place(self.chunks + 1)


@dataclass(frozen=True)
class Excerpt:
    """All that passes a filter between two places."""

    fragments: list[Fragment]
    start: Place
    end: Place
    is_last: bool  # Whether there is no more to read in that direction, for now.


def measure(attempt_id: int) -> Extent:
    return measure_all({attempt_id: None})[attempt_id]


@retrying
def measure_all(since: Mapping[int, int | None]) -> dict[int, Extent]:
    """In two statements, by attempt. Each may name a chunk, to get those from there on as well.

    That chunk must have arrived, or be the next to.
    """
    progress = log_sql.progress(since)
    # The extent follows from the last two.
    wanted = {pk: (seq - 2, MAX_NEWEST_CHUNKS) if (seq := since[pk]) else (0, 2) for pk in progress}
    newest = log_sql.last_chunks(wanted)
    return {
        pk: _extent(pk, progress[pk], newest[pk])
        if pk in progress
        else Extent(pk, 0, 0, "complete")
        for pk in since
    }


def _extent(attempt_id: int, progress: log_sql.Progress, newest: list[LogChunk]) -> Extent:
    chunks = newlines = lines = 0
    for chunk in newest[-2:]:
        if chunk.lines_so_far is not None:
            newlines = chunk.lines_so_far
        elif chunk.seq == chunks + 1:  # A last notice, and what it follows has arrived.
            newlines += chunk.text.count("\n")
        else:
            break
        chunks, lines = chunk.seq, newlines + (chunk.text[-1:] not in ("", "\n"))
    state: State = "live" if progress.is_open else "pending"
    if progress.chunks is not None and chunks >= progress.chunks:
        state = "complete"
    return Extent(attempt_id, chunks, lines, state, [each for each in newest if each.seq <= chunks])


@retrying
def threads(log: Extent) -> list[str]:
    """The threads that wrote near the log's start or its end."""
    found: set[str] = set()
    for first in {1, max(1, log.chunks - MAX_CHUNKS_SCANNED + 1)}:
        span = (first, first + MAX_CHUNKS_SCANNED - 1)
        chunks = LogChunk.objects.filter(attempt=log.attempt_id, seq__range=span).exclude(thread="")
        found.update(chunks.values_list("thread", flat=True).distinct()[:MAX_THREADS])
    return sorted(found)


@retrying
def place_of(log: Extent, line: int) -> Place:
    """Where a line starts; for one that the log does not have, its end."""
    if line > log.lines:
        return log.end
    if line <= 1:
        return START
    chunks = LogChunk.objects.filter(attempt=log.attempt_id)

    def lines_through(seq: int) -> int:
        return _lines_through(log, chunks.values_list("lines_so_far", flat=True).get(seq=seq))

    # Bisecting spares every shipped chunk a second index.
    chunk = chunks.get(seq=1 + bisect_left(range(1, log.chunks), line - 1, key=lines_through))
    return next(each.end for each in _split(log, chunk) if each.line == line - 1)


def _lines_through(log: Extent, lines_so_far: int | None) -> int:
    """Only a last notice has no count of its own, and it ends the log's last line."""
    return log.lines if lines_so_far is None else lines_so_far


@retrying
def read_after(log: Extent, place: Place, only: Filter = EVERYTHING) -> Excerpt:
    scan = _Scan(log, only, place, backwards=False)
    return Excerpt(scan.collect(), place, scan.reached, scan.is_last)


def read_newest(log: Extent, place: Place, only: Filter = EVERYTHING) -> Excerpt | None:
    """As `read_after`, with no query and no work for each line: a fragment is a whole chunk.

    None if the chunks that came with the extent do not serve.
    """
    ahead = [chunk for chunk in log.newest if chunk.seq >= place.seq]
    if place.offset or len(ahead) != log.end.seq - place.seq or (only.text and ahead):
        return None
    fragments: list[Fragment] = []
    lines = characters = 0
    for chunk in ahead:
        if not (chunk.text and only.admits(chunk)):
            continue
        newlines = chunk.text.count("\n")
        lines, characters = lines + newlines, characters + len(chunk.text)
        if lines > MAX_FRAGMENTS_TO_KEEP_UP or characters > MAX_CHARACTERS:
            return Excerpt(fragments, place, Place(chunk.seq), False) if fragments else None
        first = _lines_through(log, chunk.lines_so_far) - newlines + 1
        fragments.append(Fragment(first, chunk, 0, chunk.text))
    return Excerpt(fragments, place, log.end, True)


@retrying
def read_before(log: Extent, place: Place, only: Filter = EVERYTHING) -> Excerpt:
    scan = _Scan(log, only, min(place, log.end), backwards=True)
    fragments = scan.collect()[::-1]
    return Excerpt(fragments, scan.reached, scan.origin, scan.is_last)


def _split(log: Extent, chunk: LogChunk) -> list[Fragment]:
    first = _lines_through(log, chunk.lines_so_far) - chunk.text.count("\n") + 1
    found = enumerate(re.finditer(r".*\n|.+", chunk.text), first)
    return [Fragment(line, chunk, match.start(), match[0]) for line, match in found]


def _outer_fragments(log: Extent, chunk: LogChunk) -> list[Fragment]:
    """The first and the last of `_split`, for a chunk of several lines."""
    text, last = chunk.text, _lines_through(log, chunk.lines_so_far)
    offset = text.rindex("\n", 0, -1) + 1
    return [
        Fragment(last - text.count("\n") + 1, chunk, 0, text[: text.index("\n") + 1]),
        Fragment(last + (not text.endswith("\n")), chunk, offset, text[offset:]),
    ]


class _Scan:
    """One read, in either direction. It has dealt with everything from `origin` to `reached`."""

    def __init__(self, log: Extent, only: Filter, origin: Place, *, backwards: bool) -> None:
        self._log, self._only, self._backwards = log, only, backwards
        self._step = -1 if backwards else 1
        self._scanned_to = self.origin = self.reached = origin
        self.is_last = False
        is_chasing = log.state == "live" and not backwards
        self._most = MAX_FRAGMENTS_TO_KEEP_UP if is_chasing else MAX_FRAGMENTS

    def collect(self) -> list[Fragment]:
        found: list[Fragment] = []
        characters = 0
        for group in self._lines() if self._only.text else ([each] for each in self._fragments()):
            text = "".join(each.text for each in group[:: self._step])
            if self._only.finds(text):
                found += group
                characters += len(text)
            self.reached = group[-1].start if self._backwards else group[-1].end
            if len(found) >= self._most or characters >= MAX_CHARACTERS:
                self.is_last = self.reached == (START if self._backwards else self._log.end)
                return found
        self.reached = self._scanned_to
        return found

    def _lines(self) -> Iterator[list[Fragment]]:
        """Whole lines, so that a search finds what straddles two chunks."""
        line: list[Fragment] = []
        size = 0
        for fragment in self._fragments():
            if line and (fragment.line != line[0].line or size >= MAX_CHARACTERS):
                yield line
                line, size = [], 0
            line.append(fragment)
            size += len(fragment.text)
        if not line:
            return
        edge = line[0].end if self._backwards else line[0].start
        if self._is_cut_short(line, has_moved=self.reached != self.origin):
            self._scanned_to = edge  # The next read takes it whole.
        else:
            yield line

    def _is_cut_short(self, line: list[Fragment], *, has_moved: bool) -> bool:
        if not self.is_last:
            return has_moved
        is_open = line[-1].line == self._log.lines and not line[-1].text.endswith("\n")
        return is_open and not self._backwards and self._log.state != "complete"

    def _fragments(self) -> Iterator[Fragment]:
        for chunk in self._chunks():
            # Most chunks hold no match, unless it begins or ends in a neighbour.
            is_dull = chunk.text.count("\n") > 2 and not self._only.finds(chunk.text)
            fragments = (_outer_fragments if is_dull else _split)(self._log, chunk)
            if chunk.seq == self.origin.seq:
                offset = self.origin.offset
                fragments = [f for f in fragments if (f.offset < offset) == self._backwards]
            yield from fragments[:: self._step]

    def _chunks(self) -> Iterator[LogChunk]:
        chunks = LogChunk.objects.filter(attempt=self._log.attempt_id)
        if self._only.stream:
            chunks = chunks.filter(stream=self._only.stream)
        if self._only.thread:
            chunks = chunks.filter(thread=self._only.thread)
        seq, offset = self.origin
        ahead = (
            range(seq - (not offset), 0, -1) if self._backwards else range(seq, self._log.end.seq)
        )
        scanned = characters = 0
        while ahead and scanned < MAX_CHUNKS_SCANNED and characters < MAX_CHARACTERS_SCANNED:
            # A few large chunks fill an answer, but it takes hundreds of small ones.
            count = min(_MOST_AT_ONCE, _FEWEST_AT_ONCE + 2 * scanned)
            now, ahead = ahead[:count], ahead[count:]
            for chunk in chunks.filter(seq__in=now).order_by("-seq" if self._backwards else "seq"):
                characters += len(chunk.text)
                yield chunk
            scanned += count
            self._scanned_to = Place(now[-1] + (not self._backwards))
        self.is_last = not ahead
