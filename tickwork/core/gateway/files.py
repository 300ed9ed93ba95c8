"""Which stored content a node may fetch, and keep."""

from collections.abc import Collection, Iterator
from functools import lru_cache

from tickwork.common.errors import NotFound, Unstartable
from tickwork.core.cluster.session import SessionId
from tickwork.core.db.database import retrying
from tickwork.core.models import Agent, Attempt, Blob, CachedFile, TreePack
from tickwork.core.projects.grants import GrantCheck, projects_granted
from tickwork.core.runs.artifacts import inputs_of
from tickwork.core.runs.workflows import output_files
from tickwork.core.sql import bundles
from tickwork.core.store import blobs

_PART_BYTES = 512 * 1024
_NOT_NEEDED = "No attempt that this node holds needs that file."


def read(session_id: SessionId, token: str, checksum: str, offset: int) -> Iterator[bytes]:
    """Content that this open attempt of the session needs, in parts."""
    attempt = _held(session_id, token)
    if blob_id := _blob_id(attempt, checksum):
        return blobs.read(blob_id, offset)
    content = _output_file(attempt, checksum)
    return (content[at : at + _PART_BYTES] for at in range(offset, len(content), _PART_BYTES))


@retrying
def _held(session_id: SessionId, token: str) -> Attempt:
    """An attempt goes on when its grant is withdrawn, but its node is given nothing more for it."""
    held = Attempt.objects.open().filter(token=token, node__in=session_id.row)
    if not (attempt := held.select_related("run__definition", "script_version__blob").first()):
        raise NotFound(_NOT_NEEDED)
    try:
        GrantCheck([attempt]).admit(attempt)
    except Unstartable as refusal:
        raise NotFound(str(refusal)) from None
    return attempt


@retrying
def _blob_id(attempt: Attempt, checksum: str) -> int | None:
    script = attempt.script_version
    if script and script.blob_id and script.blob.checksum == checksum:
        _note_cached(attempt, checksum)
        return script.blob_id
    known = _blobs_known_for(attempt.token)
    # An attempt that was given up as crashed may have added to its artifacts since the last look.
    for look_up in (_bundle, _inputs):
        if checksum not in known:
            known.update(look_up(attempt))
    return known.get(checksum)


@lru_cache(maxsize=16)
def _blobs_known_for(token: str) -> dict[str, int]:
    """Ids by checksum, for the caller to fill. A node asks for one file after another."""
    return {}


def _bundle(attempt: Attempt) -> dict[str, int]:
    version = bundles.of_run(attempt.run)
    if not (version and (tree := version.tree) and (manifest := tree.manifest.checksum)):
        return {}
    _note_cached(attempt, manifest)
    packs = TreePack.objects.filter(tree=tree).values_list("blob__checksum", "blob")
    return {manifest: tree.manifest_id} | {checksum: pk for checksum, pk in packs if checksum}


def _inputs(attempt: Attempt) -> dict[str, int]:
    return {file.checksum: file.blob_id for file in inputs_of(attempt.run)}


@retrying
def _output_file(attempt: Attempt, checksum: str) -> bytes:
    for file in output_files.inputs_of(attempt.run).values():
        if file.checksum == checksum:
            return output_files.content_of(file)
    raise NotFound(_NOT_NEEDED)


def _note_cached(attempt: Attempt, checksum: str) -> None:
    if agent := Agent.objects.filter(node=attempt.node_id).first():
        rows = [CachedFile(agent=agent, checksum=checksum)]
        CachedFile.objects.bulk_create(rows, ignore_conflicts=True)


@retrying
def deleted(node_id: int, groups: Collection[str], checksums: Collection[str]) -> list[str]:
    """What a node was never meant to have counts as deleted, or it could confirm a guess."""
    # With the projects named, the index of checksums can be used.
    stored = Blob.objects.filter(project__in=projects_granted(groups), checksum__in=checksums)
    kept = set(stored.values_list("checksum", flat=True))
    if agent := Agent.objects.filter(node=node_id).first():  # A trigger has the whole database.
        given = CachedFile.objects.filter(agent=agent, checksum__in=checksums)
        cached = set(given.values_list("checksum", flat=True))
        if gone := cached - kept:
            given.filter(checksum__in=gone).delete()
        kept &= cached
    return sorted(set(checksums) - kept)
