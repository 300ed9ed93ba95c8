"""Keeping the values of secrets out of what a task reports."""

import json
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import quote

from trigger.runner.journal import Stream

MASK = "***"
_SHORTEST_LINE = 8  # Shorter lines of a value, such as a lone brace, are ordinary text.
_ANCHOR = 32


class Source(NamedTuple):
    """One writer of output. A secret can be split only between texts of the same source."""

    stream: Stream
    thread: str = ""
    process: int | None = None  # None for the stream's own pipe.


class _Held(NamedTuple):
    """The end of a source's text, which may turn out to begin a secret."""

    text: str = ""
    masked: int = 0  # How much of it belongs to a mask that has been passed on already.


class Masker:
    """Replaces each secret, or each run of overlapping ones, with one mask."""

    def __init__(self, values: Iterable[str]) -> None:
        self._forms = {form for value in values for form in _forms_of(value) if form}
        self._held: dict[Source, _Held] = {}

    def finds_secret_in(self, text: str) -> bool:
        return any(form in text for form in self._forms)

    def mask(self, text: str, cut_at: int) -> str:
        """Mask a whole text that was cut to a length, perhaps in the middle of a secret."""
        was_cut = len(text) >= cut_at - 1  # A space at the cut may have been stripped.
        end = self._start_of_unfinished(text) if was_cut else len(text)
        shown, rest = self._mask_up_to(end, text, masked=0)
        return (shown + MASK if rest.text and not rest.masked else shown)[:cut_at]

    def feed(self, source: Source, text: str) -> str:
        """Take a source's next text, and return as much of its output as is safe to show."""
        if not self._forms:
            return text
        held = self._held.pop(source, _Held())
        text = held.text + text
        shown, rest = self._mask_up_to(self._start_of_unfinished(text), text, held.masked)
        if rest.text:
            self._held[source] = rest
        return shown

    def finish(self) -> Iterator[tuple[Source, str]]:
        """What was held back from each source, now that no more can follow."""
        for source, held in self._held.items():
            yield source, self._mask_up_to(len(held.text), held.text, held.masked)[0]

    def _mask_up_to(self, end: int, text: str, masked: int) -> tuple[str, _Held]:
        parts: list[str] = []
        done = masked
        for start, stop in sorted(span for form in self._forms for span in _spans(text, form)):
            if start >= done:
                if start >= end:
                    break
                parts += (text[done:start], MASK)
            done = max(done, stop)
        return "".join(parts) + text[done:end], _Held(text[end:], max(done - end, 0))

    def _start_of_unfinished(self, text: str) -> int:
        return min((_start_of_prefix(text, form) for form in self._forms), default=len(text))


def _forms_of(value: str) -> set[str]:
    """The ways in which programs commonly print a value."""
    value = value.strip()  # Or a leading newline would hold back the end of every line.
    lines = (line.strip() for line in value.splitlines())
    return {
        value,
        " ".join(value.split()),
        json.dumps(value)[1:-1],
        quote(value, safe="", errors="replace"),
        *(line for line in lines if len(line) >= _SHORTEST_LINE),
    }


def _spans(text: str, form: str) -> Iterator[tuple[int, int]]:
    """Places of the form that together cover all its places, overlapping ones too."""
    size = len(form)
    start = text.find(form)
    while start >= 0:
        yield start, start + size
        last_overlapping = text.rfind(form, start + 1, start + 2 * size - 1)
        start = last_overlapping if last_overlapping >= 0 else text.find(form, start + size)


def _start_of_prefix(text: str, form: str) -> int:
    """Where the longest end of the text starts that begins the form and falls short of it."""
    longest = len(form) - 1
    # Looking for one character all the way would stop too often in repetitive output.
    for anchor, reach in ((form[:_ANCHOR], longest), (form[0], min(_ANCHOR, longest))):
        start = text.find(anchor, max(len(text) - reach, 0))
        while start >= 0:
            if form.startswith(text[start:]):
                return start
            start = text.find(anchor, start + 1)
    return len(text)
