"""Finding any of many strings in a text, at a cost that hardly grows with their number."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

_WORD = 4  # Bytes, as `memoryview.cast("I")` reads them.
_HEAD = 2 * _WORD - 1  # Wherever this many bytes stand in a text, they cover one aligned word.
_ANCHOR = 32


class Found(NamedTuple):
    spans: list[tuple[int, int]]
    unfinished: int  # Where the text's end starts to spell a string; its length, if it does not.


class TextSearch:
    """Reads a text once as machine words, and looks only for the strings whose head has one."""

    def __init__(self, strings: Iterable[str]) -> None:
        self._short: list[str] = []
        self._by_word: dict[int, list[str]] = {}
        self._beginnings: set[str] = set()
        by_head: dict[str, list[str]] = {}
        for string in strings:
            by_head.setdefault(string[:_HEAD], []).append(string)
        for head, group in by_head.items():
            self._beginnings.update(head[:length] for length in range(1, len(head)))
            if len(head) < _HEAD:
                self._short += group
                continue
            data = _encode(head)
            for offset in range(_WORD):
                self._by_word.setdefault(_words(data[offset:])[0], []).extend(group)

    def find(self, text: str) -> Found:
        words = self._by_word.keys() & _words(_encode(text))
        likely = {string for word in words for string in self._by_word[word]}
        spans = [span for string in (*likely, *self._short) for span in _spans(text, string)]
        starts = [_start_of_prefix(text, string) for string in likely]
        last_few = range(max(len(text) - _HEAD + 1, 0), len(text))
        starts += (start for start in last_few if text[start:] in self._beginnings)
        return Found(spans, min(starts, default=len(text)))


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _words(data: bytes) -> memoryview:
    return memoryview(data)[: len(data) - len(data) % _WORD].cast("I")


def _spans(text: str, string: str) -> Iterator[tuple[int, int]]:
    """Places of the string that together cover all its places, overlapping ones too."""
    size = len(string)
    start = text.find(string)
    while start >= 0:
        yield start, start + size
        last_overlapping = text.rfind(string, start + 1, start + 2 * size - 1)
        start = last_overlapping if last_overlapping >= 0 else text.find(string, start + size)


def _start_of_prefix(text: str, string: str) -> int:
    """Where the longest end of the text starts that begins the string and falls short of it."""
    longest = len(string) - 1
    # Looking for one character all the way would stop too often in repetitive output.
    for anchor, reach in ((string[:_ANCHOR], longest), (string[0], min(_ANCHOR, longest))):
        start = text.find(anchor, max(len(text) - reach, 0))
        while start >= 0:
            if string.startswith(text[start:]):
                return start
            start = text.find(anchor, start + 1)
    return len(text)
