"""How a tree of files is stored: a manifest, and the packs that it lists.

The packs, end to end, are the bytes of the files in the manifest's order. Where they are cut is the
writer's affair. An agent includes this module.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Literal, NamedTuple

Kind = Literal["file", "program", "link", "folder"]


class Entry(NamedTuple):
    """A `program` is a file with the run bit. Only an empty folder has an entry."""

    path: str
    kind: Kind
    size: int = 0
    sha256: str = ""  # Of a file or a program.
    target: str = ""  # Of a link.


class Pack(NamedTuple):
    sha256: str
    size: int


class Manifest(NamedTuple):
    entries: list[Entry]  # Sorted by path.
    packs: list[Pack]

    @classmethod
    def parse(cls, data: bytes) -> Manifest:
        import gzip  # Late, as is hashlib: an idle agent has no use for their memory.

        found = json.loads(gzip.decompress(data))
        return cls(list(map(Entry._make, found["entries"])), list(map(Pack._make, found["packs"])))

    def write(self) -> bytes:
        import gzip

        return gzip.compress(_as_json(self._asdict()), compresslevel=6, mtime=0)

    @property
    def digest(self) -> str:
        return digest_of(self.entries)


def digest_of(entries: Sequence[Entry]) -> str:
    """What identifies a tree. Times, owners and the way that it came have no part in it."""
    import hashlib

    return hashlib.sha256(_as_json(entries)).hexdigest()


def _as_json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
