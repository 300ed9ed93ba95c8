"""How one tree differs from another."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from tickwork.bundles import credentials
from tickwork.bundles.manifest import Entry

MOST_TEXT_BYTES = 512 * 1024


class Difference(NamedTuple):
    path: str
    old: Entry | None
    new: Entry | None

    @property
    def action(self) -> Literal["added", "changed", "removed"]:
        return "added" if not self.old else "changed" if self.new else "removed"

    @property
    def has_lines(self) -> bool:
        """Whether both sides may be text, and are worth reading to compare."""
        if credentials.may_be_in(self.path):  # Viewers see diffs, and so does a CI job's log.
            return False
        sides = [each for each in (self.old, self.new) if each]
        is_same = len(sides) == 2 and sides[0].sha256 == sides[1].sha256
        return not is_same and all(each.sha256 and each.size <= MOST_TEXT_BYTES for each in sides)

    @property
    def note(self) -> str:
        sides = (describe(each) for each in (self.old, self.new) if each)
        return ", now ".join(dict.fromkeys(sides))


def between(old: Sequence[Entry], new: Sequence[Entry]) -> list[Difference]:
    before, after = ({entry.path: entry for entry in side} for side in (old, new))
    paths = {entry.path for entry in set(old) ^ set(new)}
    return [Difference(path, before.get(path), after.get(path)) for path in sorted(paths)]


def summary(differences: Iterable[Difference]) -> str:
    counts = Counter[str](each.action for each in differences)
    actions = ("added", "changed", "removed")
    return ", ".join(f"{counts[action]:,} {action}" for action in actions if counts[action])


def describe(entry: Entry) -> str:
    if entry.kind == "link":
        return f"a link to {entry.target}"
    if entry.kind == "folder":
        return "an empty folder"
    return f"{entry.size:,} bytes" + " with the run bit" * (entry.kind == "program")


def text_of(blocks: Iterable[bytes]) -> str | None:
    """None for a file that is not text."""
    data = b"".join(blocks)
    return None if b"\0" in data else data.decode("utf-8-sig", errors="replace")
