"""A bundle's files in the store.

A blob for each file would make 50,000 files take minutes, and one for all would store and send
everything again for a changed line. So neighbouring files share packs, which end where the paths
say. The next version then has the same packs, but for those around what changed.
"""

import hashlib
import io
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from itertools import accumulate
from typing import IO

from django.db import Error

from tickwork.bundles import archives, patches
from tickwork.bundles.files import Files, Readable
from tickwork.bundles.manifest import Entry, Manifest, Pack, digest_of
from tickwork.common.errors import Conflict, Damaged, NotFound
from tickwork.core.db.database import retrying, transactional
from tickwork.core.models import Blob, Project, Tree, TreePack
from tickwork.core.sql import bulk
from tickwork.core.store import blobs, cleanup, content

USUAL_PACK_BYTES = 2 * 1024**2
MAX_PACK_BYTES = 8 * 1024**2
BYTES_A_FILE = 4096  # What a file counts as besides its size, so that no pack has too many.


class Reader:
    """The files of a stored tree. Use it outside a transaction."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self.entries, self._packs = Manifest.parse(b"".join(blobs.read(tree.manifest_id)))
        self._pack_starts = [0, *accumulate(pack.size for pack in self._packs)]
        self._position = -1  # Where the last read ended.
        self._held = (-1, b"")  # A pack's number, and its content.

    def find(self, path: str) -> Entry:
        if not (entry := next((each for each in self.entries if each.path == path), None)):
            raise NotFound(f"This version has no file {path[:200]!r}.")
        return entry

    def read(self, entry: Entry) -> Iterator[bytes]:
        """The content of one of its files, or of any file with the same checksum."""
        start = self._starts.get(entry, self._starts_by_checksum[entry.sha256])
        end = start + entry.size
        while start < end:
            number = bisect_right(self._pack_starts, start) - 1
            first, stop = self._pack_starts[number], min(end, self._pack_starts[number + 1])
            yield self._from_pack(number, start - first, stop - first, start == self._position)
            self._position = start = stop

    def _from_pack(self, number: int, start: int, end: int, is_in_order: bool) -> bytes:
        """Files that are read in order cost one read of their pack, and not one each."""
        if self._held[0] != number:
            if not (blob := self._blobs.get(self._packs[number].sha256)):
                raise Damaged("This version has been deleted.")
            if not is_in_order:
                return b"".join(blobs.read(blob.pk, start, end))
            self._held = number, b"".join(blobs.read(blob.pk))
        return self._held[1][start:end]

    def blobs_of(self, group: Sequence[Entry]) -> list[Blob] | None:
        """The packs that hold just these files, if there are such."""
        start, end = self._spans.get(_content_of(group), (-1, -1))
        first, last = (bisect_right(self._pack_starts, offset) - 1 for offset in (start, end))
        if (self._pack_starts[first], self._pack_starts[last]) != (start, end):
            return None
        found = [self._blobs.get(pack.sha256) for pack in self._packs[first:last]]
        return [blob for blob in found if blob] if all(found) else None

    @cached_property
    def _starts(self) -> dict[Entry, int]:
        offsets = accumulate((entry.size for entry in self.entries), initial=0)
        return dict(zip(self.entries, offsets, strict=False))

    @cached_property
    def _starts_by_checksum(self) -> dict[str, int]:
        return {entry.sha256: start for entry, start in self._starts.items()}

    @cached_property
    def _spans(self) -> dict[tuple[str, ...], tuple[int, int]]:
        return {
            _content_of(group): (self._starts[group[0]], self._starts[group[-1]] + group[-1].size)
            for group in _groups(self.entries)
        }

    @cached_property
    @retrying
    def _blobs(self) -> dict[str, Blob]:
        rows = TreePack.objects.filter(tree=self._tree).select_related("blob")
        return {str(row.blob.checksum): row.blob for row in rows}


def _groups(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    """The files whose bytes are packed together. A large one is alone."""
    group: list[Entry] = []
    for entry in (each for each in entries if each.size):
        if group and entry.size >= USUAL_PACK_BYTES:
            yield group
            group = []
        group.append(entry)
        lot = int.from_bytes(hashlib.sha256(entry.path.encode()).digest()[:4]) % USUAL_PACK_BYTES
        if lot < entry.size + BYTES_A_FILE:
            yield group
            group = []
    if group:
        yield group


def _content_of(group: Sequence[Entry]) -> tuple[str, ...]:
    return tuple(entry.sha256 for entry in group)


def store_archive(project: Project, archive: IO[bytes], now: datetime) -> Tree:
    """Call these two outside a transaction. The tree stays for a day, or while a version has it."""
    with Files() as files:
        archives.read(archive, files)
        return _store(project, files, None, now)


def store_patch(project: Project, patch: Readable, base: str | None, now: datetime) -> Tree:
    """`base` is the digest of the tree that the patch is against."""
    tree = renewed(project, base, now) if base else None
    if base and not tree:
        raise Conflict("The version that this was compared with has been deleted. Try again.")
    reader = Reader(tree) if tree else None
    with Files() as files:
        patches.read(patch, reader.entries if reader else [], files)
        return _store(project, files, reader, now)


@retrying
def renewed(project: Project, digest: str, now: datetime) -> Tree | None:
    same = Tree.objects.filter(project=project, digest=digest)
    same.update(renewed_at=now)
    return same.first()


@retrying
def _blobs_of(tree: Tree) -> list[Blob]:
    packs = TreePack.objects.filter(tree=tree).select_related("blob")
    return [*Blob.objects.filter(pk=tree.manifest_id), *(pack.blob for pack in packs)]


def _store(project: Project, files: Files, base: Reader | None, now: datetime) -> Tree:
    known = renewed(project, digest := digest_of(files.entries), now)
    if known and not any(map(content.is_lost, _blobs_of(known))):
        return known

    def read(entry: Entry) -> Iterator[bytes]:
        return base.read(entry) if base and not files.has(entry) else files.read(entry)

    stored: list[Blob] = []
    try:
        for group in _groups(files.entries):
            unchanged = base and base.blobs_of(group)
            if unchanged and not any(map(content.is_lost, unchanged)):
                stored += unchanged
                continue
            blocks = (block for entry in group for block in read(entry))
            for pack in content.in_sizes(blocks, MAX_PACK_BYTES):
                stored.append(blobs.put(project, io.BytesIO(pack), now))
        manifest = Manifest(files.entries, [Pack(str(b.checksum), b.size) for b in stored])
        stored.append(blobs.put(project, io.BytesIO(manifest.write()), now))
        return _save(project, digest, files.entries, stored[-1], stored[:-1], now)
    except Exception:
        with suppress(Error):  # Else half a bundle would fill the quota for a day.
            transactional(cleanup.release)([blob.pk for blob in stored])
        raise


@transactional
def _save(
    project: Project,
    digest: str,
    entries: Sequence[Entry],
    manifest: Blob,
    packs: Sequence[Blob],
    now: datetime,
) -> Tree:
    project.lock()
    if known := renewed(project, digest, now):
        return known
    blobs.hold([manifest, *packs], now)
    tree = Tree.objects.create(
        project=project,
        digest=digest,
        manifest=manifest,
        files=sum(entry.kind != "folder" for entry in entries),
        size=sum(entry.size for entry in entries),
        renewed_at=now,
    )
    bulk.insert([TreePack(tree=tree, blob_id=pk) for pk in sorted({each.pk for each in packs})])
    return tree


def remove_unused(tree_ids: Iterable[int], *, erase: bool = False) -> None:
    """Those of these that no version has. The caller holds the project's lock."""
    blob_ids: set[int] = set()
    for pk in sorted(set(tree_ids)):
        if tree := Tree.objects.filter(pk=pk, versions=None).first():
            blob_ids |= {tree.manifest_id, *tree.packs.values_list("blob", flat=True)}
            tree.delete()
    cleanup.release(blob_ids, erase=erase)
