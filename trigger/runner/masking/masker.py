"""Keeping the values of secrets out of what a task reports."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from trigger.runner.journal import Stream
from trigger.runner.masking.secret_forms import forms_of
from trigger.runner.masking.text_search import Found, TextSearch

MASK = "***"
_NARROWEST_WRAP = 60  # Encoders break Base64 after 60, 64 or 76 characters.
_BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_"
# The end of a full line of Base64, which a row of dashes is not, and the next line's indent.
_WRAP = re.compile(
    rf"[\r\n](?<=[{re.escape(_BASE64)}]{{{_NARROWEST_WRAP}}}.)(?<!----.)(?:(?<=\r)\n)? {{0,32}}",
    re.DOTALL,
)


class Source(NamedTuple):
    """One writer of output. A secret can be split only between texts of the same source."""

    stream: Stream
    thread: str = ""
    process: int | None = None  # None for the stream's own pipe.


class _Held(NamedTuple):
    """The end of a source's text, which may turn out to begin a secret or a line of Base64."""

    text: str = ""
    done: int = 0  # How much of it has been passed on already, as it is or as a mask.


class Masker:
    """Replaces each secret, or each run of overlapping ones, with one mask."""

    def __init__(self, values: Collection[str]) -> None:
        forms = forms_of(values) if values else None
        self._search = TextSearch(forms) if forms else None
        self._held: dict[Source, _Held] = {}

    @property
    def has_secrets(self) -> bool:
        return self._search is not None

    def finds_secret_in(self, text: str) -> bool:
        return bool(self._find(text).spans)

    def finds_secret_across(self, pieces: Iterable[str]) -> bool:
        text = ""
        for piece in pieces:
            spans, unfinished = self._find(text := text + piece)
            if spans:
                return True
            text = text[max(unfinished - _NARROWEST_WRAP, 0) :]
        return False

    def mask(self, text: str, cut_at: int) -> str:
        """Mask a whole text that was cut to a length, perhaps in the middle of a secret."""
        was_cut = len(text) >= cut_at - 1  # A space at the cut may have been stripped.
        spans, unfinished = self._find(text)
        if was_cut and unfinished < len(text):
            spans.append((unfinished, len(text)))
        return _mask_up_to(len(text), text, spans, done=0)[0][:cut_at]

    def feed(self, source: Source, text: str) -> str:
        """Take a source's next text, and return as much of its output as is safe to show."""
        if self._search is None:
            return text
        held = self._held.pop(source, _Held())
        text = held.text + text
        spans, unfinished = self._find(text)
        shown, done = _mask_up_to(unfinished, text, spans, held.done)
        before = text[max(unfinished - _NARROWEST_WRAP, 0) : unfinished]
        kept_from = unfinished - (len(before) - len(before.rstrip(_BASE64)))
        if kept_from < len(text):
            self._held[source] = _Held(text[kept_from:], done - kept_from)
        return shown

    def finish(self) -> Iterator[tuple[Source, str]]:
        """What was held back from each source, now that no more can follow."""
        for source, (text, done) in self._held.items():
            if done < len(text):
                yield source, _mask_up_to(len(text), text, self._find(text).spans, done)[0]

    def _find(self, text: str) -> Found:
        if self._search is None:
            return Found([], len(text))
        found = self._search.find(text)
        if not (wraps := [wrap.span() for wrap in _WRAP.finditer(text)]):
            return found
        wrapped = _find_across(wraps, text, self._search)
        return Found(found.spans + wrapped.spans, min(found.unfinished, wrapped.unfinished))


def _find_across(gaps: list[tuple[int, int]], text: str, search: TextSearch) -> Found:
    """Search the text as if the gaps were not there, and give the places in the text as it is."""
    pieces, joints, shifts = [], [], [0]
    done = 0
    for start, stop in gaps:
        pieces.append(text[done:start])
        joints.append(start - shifts[-1])
        shifts.append(shifts[-1] + stop - start)
        done = stop

    def run_folder(index: int) -> int:
        return index + shifts[bisect_right(joints, index)]

    spans, unfinished = search.find("".join(pieces) + text[done:])
    return Found(
        [(run_folder(start), run_folder(stop - 1) + 1) for start, stop in spans],
        run_folder(unfinished),
    )


def _mask_up_to(end: int, text: str, spans: list[tuple[int, int]], done: int) -> tuple[str, int]:
    """The masked text from `done` to `end`, and how far it reaches: a mask may go past `end`."""
    parts: list[str] = []
    for start, stop in sorted(spans):
        if start >= done:
            if start >= end:
                break
            parts += (text[done:start], MASK)
        done = max(done, stop)
    return "".join(parts) + text[done:end], max(done, end)
