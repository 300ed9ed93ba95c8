"""What a bundle may hold. A tree that passes can be unpacked without touching anything outside."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from tickwork.bundles.manifest import Entry
from tickwork.common.errors import Invalid, TooLarge

MAX_BYTES = 2 * 1024**3
MAX_FILES = 100_000
MAX_MEMBERS = 200_000  # With folders, and with what is left out.
MAX_NAMES_BYTES = 16 * 1024**2  # All paths and links' targets.
MAX_PATH_BYTES = 1024
MAX_NAME_BYTES = 255
MAX_DEPTH = 64
MAX_LINKS_FOLLOWED = 40  # As in Linux.
MAX_ARCHIVE_BYTES = MAX_BYTES + MAX_MEMBERS * 2048  # A tar's headers and padding.

EMPTY = "There is no file in it."
TOO_LARGE = "A bundle may have at most 2 GiB when it is unpacked."
TOO_MANY = f"A bundle may have at most {MAX_FILES:,} files, and {MAX_MEMBERS:,} with its folders."
TOO_MANY_NAMES = "The paths of a bundle may take at most 16 MiB in all."

# No job needs these, and they would make a new version of the same code.
LEFT_OUT = frozenset({".git", "__MACOSX", ".DS_Store", "__pycache__"})


def refusal(problem: str) -> Invalid:
    return Invalid({"file": problem})


def problem_of(error: Invalid | TooLarge) -> str:
    return str(error).removeprefix("file: ")


def shown(name: str) -> str:
    return repr(name if len(name) <= 200 else f"{name[:100]}…{name[-100:]}")


class Tally:
    """Refuses what is too large as soon as that is known, before any content is read."""

    def __init__(self) -> None:
        self._members = self._files = self._bytes = self._names = 0

    def add(self, name: str, *, size: int = 0, is_file: bool = False, members: int = 1) -> None:
        self._members += members
        self._files += is_file
        self._bytes += size
        self._names += len(name.encode(errors="replace"))
        if self._bytes > MAX_BYTES:
            raise TooLarge(TOO_LARGE)
        if self._files > MAX_FILES or self._members > MAX_MEMBERS:
            raise TooLarge(TOO_MANY)
        if self._names > MAX_NAMES_BYTES:
            raise TooLarge(TOO_MANY_NAMES)


def clean_path(name: str) -> str:
    """A member's name as a path within the tree; empty for the tree's own folder."""
    path = clean_text(name).replace("\\", "/")
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if re.match(r"/|[A-Za-z]:/", path) or ".." in parts:
        raise refusal(f"The path {shown(name)} leaves the bundle. Use relative paths without '..'.")
    if len(parts) > MAX_DEPTH:
        raise refusal(f"The path {shown(name)} is more than {MAX_DEPTH} folders deep.")
    if any(len(part.encode()) > MAX_NAME_BYTES for part in parts):
        raise refusal(f"The path {shown(name)} has a name of more than {MAX_NAME_BYTES} bytes.")
    return "/".join(parts)


def clean_text(name: str) -> str:
    """macOS stores é as two characters, and the code that opens the file has it as one."""
    try:
        size = len((composed := unicodedata.normalize("NFC", name)).encode())
    except UnicodeEncodeError:
        raise refusal(f"The name {shown(name)} is not UTF-8. Rename it.") from None
    if "\0" in name:
        raise refusal(f"The name {shown(name)} holds a NUL character.")
    if size > MAX_PATH_BYTES:
        raise refusal(f"The path {shown(name)} is longer than {MAX_PATH_BYTES:,} bytes.")
    return composed


def is_left_out(path: str) -> bool:
    return not LEFT_OUT.isdisjoint(path.split("/"))


def special_file(path: str) -> Invalid:
    return refusal(f"{shown(path)} is a device, a pipe or a socket, which a bundle cannot hold.")


def checked(entries: Sequence[Entry]) -> list[Entry]:
    """Entries with clean paths, as a manifest lists them. Raises `Invalid` or `TooLarge`."""
    tally, by_path = Tally(), dict[str, Entry]()
    for entry in entries:
        tally.add(entry.path + entry.target, size=entry.size, is_file=entry.kind != "folder")
        first = by_path.setdefault(entry.path, entry)
        if first is not entry and not first.kind == entry.kind == "folder":
            raise refusal(f"{shown(entry.path)} is there twice. Keep only the one that is meant.")
    parents = _parents_of(by_path)
    for path in parents & by_path.keys():
        if (kind := by_path.pop(path).kind) != "folder":
            what = "link" if kind == "link" else "file"
            raise refusal(f"{shown(path)} is a {what}, and also a folder with more in it.")
    if not any(entry.sha256 for entry in by_path.values()):
        raise refusal(EMPTY)
    _Links(by_path.values()).require_inside()
    return sorted(by_path.values())


def _parents_of(paths: Iterable[str]) -> set[str]:
    parents, tally = set[str](), Tally()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in parents:
            tally.add(path)
            parents.add(path)
    return parents


class _Links:
    """Follows each link as the kernel would: a `..` after another link starts from its target."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self._targets = {each.path: each.target for each in entries if each.kind == "link"}
        self._ends: dict[str, str] = {}

    def require_inside(self) -> None:
        for link in self._targets:
            self._follow(link, [])

    def _follow(self, link: str, chain: list[str]) -> str:
        if link in self._ends:
            return self._ends[link]
        chain, target = [*chain, link], self._targets[link]
        if len(chain) > MAX_LINKS_FOLLOWED or not target:
            raise refusal(f"The link {shown(chain[0])} leads nowhere, or in a circle.")
        place = link.rpartition("/")[0]
        for part in target.split("/"):
            if target.startswith("/") or (part == ".." and not place):
                raise refusal(f"The link {shown(link)} leaves the bundle, to {shown(target)}.")
            if part == "..":
                place = place.rpartition("/")[0]
            elif part not in ("", "."):
                place = f"{place}/{part}" if place else part
                place = self._follow(place, chain) if place in self._targets else place
        self._ends[link] = clean_text(place)  # It bounds the length.
        return place
