"""How two texts differ, line by line, as `parts/diff.html` shows it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import islice, takewhile
from typing import Literal

CONTEXT = 3
MOST_LINES_SHOWN = 2000
LONGEST_LINE = 2000
# Matching takes more than quadratic time. A longer block is shown as removed and added whole.
MOST_LINES_MATCHED = 2000
_AS_TEXT = {"same": " {}", "removed": "-{}", "added": "+{}", "gap": "@@ {} @@"}


@dataclass(frozen=True)
class Line:
    kind: Literal["same", "removed", "added", "gap"]
    text: str = ""
    old: int | None = None  # Its number in each text.
    new: int | None = None


@dataclass(frozen=True)
class Diff:
    lines: list[Line]  # Empty if the texts have the same lines.
    added: int
    removed: int
    is_cut: bool

    def __str__(self) -> str:
        lines = [_AS_TEXT[line.kind].format(line.text) for line in self.lines]
        return "\n".join(lines + ["@@ only the first changes are shown @@"] * self.is_cut)


@dataclass(frozen=True)
class _Change:
    removed: range
    added: range


def compare(old_text: str, new_text: str) -> Diff:
    old, new = old_text.splitlines(), new_text.splitlines()
    changes = _changes(old, new)
    lines = list(islice(_lines(old, new, changes), MOST_LINES_SHOWN + 1))
    return Diff(
        lines[:MOST_LINES_SHOWN],
        added=sum(len(change.added) for change in changes),
        removed=sum(len(change.removed) for change in changes),
        is_cut=len(lines) > MOST_LINES_SHOWN,
    )


def _changes(old: list[str], new: list[str]) -> list[_Change]:
    head = _common_start(old, new)
    tail = _common_start(old[head:][::-1], new[head:][::-1])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if max(len(old), len(new)) > MOST_LINES_MATCHED:
        return [_Change(range(head, head + len(old)), range(head, head + len(new)))]
    return [
        _Change(range(head + old_from, head + old_to), range(head + new_from, head + new_to))
        for verb, old_from, old_to, new_from, new_to in SequenceMatcher(a=old, b=new).get_opcodes()
        if verb != "equal"
    ]


def _common_start(old: Sequence[str], new: Sequence[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, old, new)))


def _lines(old: list[str], new: list[str], changes: list[_Change]) -> Iterator[Line]:
    done = shift = 0
    for index, change in enumerate(changes):
        between = range(done, change.removed.start)
        yield from _context(old, between, shift, after=CONTEXT if index else 0, before=CONTEXT)
        yield from (Line("removed", _clip(old[i]), old=i + 1) for i in change.removed)
        yield from (Line("added", _clip(new[i]), new=i + 1) for i in change.added)
        done, shift = change.removed.stop, change.added.stop - change.removed.stop
    if changes:
        yield from _context(old, range(done, len(old)), shift, after=CONTEXT, before=0)


def _context(old: list[str], same: range, shift: int, *, after: int, before: int) -> list[Line]:
    """Of unchanged lines, so many after the last change and before the next."""

    def shown(numbers: range) -> list[Line]:
        return [Line("same", _clip(old[i]), i + 1, i + 1 + shift) for i in numbers]

    if (hidden := len(same) - after - before) <= 1:
        return shown(same)
    gap = Line("gap", f"{hidden:,} unchanged lines")
    return [*shown(same[:after]), gap, *shown(same[after + hidden :])]


def _clip(text: str) -> str:
    return text if len(text) <= LONGEST_LINE else text[:LONGEST_LINE] + "…"
