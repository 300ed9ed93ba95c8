"""A message as text for people, cut to what a receiver takes."""

import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace

# What a chat would take for a mention, a tag or a link's label: <!here>, @all, [text](url).
_MARKUP = re.compile(r"<(?=\S)|@(?=\S)|\](?=\()")
_ZERO_WIDTH_SPACE = "\u200b"
_SHORTEST_SUMMARY = 20  # A link that leaves less room than this is left out.


@dataclass(frozen=True)
class Text:
    summary: str = ""
    facts: str = ""
    link: str = ""
    log: str = ""
    log_heading: str = "The end of the log:"

    def __str__(self) -> str:
        details = "\n".join(filter(None, [self.facts, self.link]))
        log = self.log and f"{self.log_heading}\n{self.log}"
        return "\n\n".join(filter(None, [self.summary, details, log]))

    def fitted(self, fits: Callable[[str], bool]) -> str:
        """Give up the start of the log, then the last facts, and then the end of the summary."""
        if fits(str(self)):
            return str(self)
        brief, facts = replace(self, log=""), self.facts.split("\n")
        if fits(str(brief)):
            return _longest(len(self.log), lambda n: replace(self, log=_end(self.log, n)), fits)
        bare = replace(brief, facts="")
        if fits(str(bare)):
            return _longest(len(facts), lambda n: replace(bare, facts="\n".join(facts[:n])), fits)
        if not fits(str(replace(bare, summary=_start(self.summary, _SHORTEST_SUMMARY)))):
            bare = replace(bare, link="")
        size = len(self.summary)
        return _longest(size, lambda n: replace(bare, summary=_start(self.summary, n)), fits)


def _longest(most: int, text_of: Callable[[int], Text], fits: Callable[[str], bool]) -> str:
    size = bisect_left(range(1, most + 1), True, key=lambda n: not fits(str(text_of(n))))
    return str(text_of(size))


def _start(text: str, size: int) -> str:
    return text if size >= len(text) else f"{text[:size]}..."


def _end(text: str, size: int) -> str:
    return f"...{text[-size:]}" if size else ""


def size_of(text: str) -> int:
    """Services count characters, UTF-16 units or bytes. The last is never the smallest."""
    return len(text.encode())


def without_mentions(text: str) -> str:
    """Apprise escapes Markdown and HTML, but takes care to let mentions through."""
    return _MARKUP.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text)
