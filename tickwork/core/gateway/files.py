"""Which stored content a node may fetch, and keep."""

from collections.abc import Collection, Iterator
from functools import lru_cache

from tickwork.common.errors import NotFound, Unstartable
from tickwork.core.cluster.session import SessionId
from tickwork.core.db.database import retrying
from tickwork.core.models import Attempt, Blob, Run, TreePack
from tickwork.core.projects.grants import GrantCheck, projects_granted
from tickwork.core.runs.artifacts import inputs_of
from tickwork.core.runs.workflows import output_files
from tickwork.core.sql import bundles
from tickwork.core.store import blobs

_PART_BYTES = 512 * 1024


def read(session_id: SessionId, token: str, checksum: str, offset: int) -> Iterator[bytes]:
    """Content that this open attempt of the session needs, in parts."""
    _require_grants(session_id, token)
    try:
        return blobs.read(blob_of_attempt(session_id, token, checksum), offset)
    except NotFound:
        if (content := _output_file(session_id, token, checksum)) is None:
            raise
    return (content[at : at + _PART_BYTES] for at in range(offset, len(content), _PART_BYTES))


@retrying
def _require_grants(session_id: SessionId, token: str) -> None:
    """An attempt goes on when its grant is withdrawn, but its node is given nothing more for it."""
    held = Attempt.objects.open().filter(token=token, node__in=session_id.row)
    if attempt := held.select_related("run__definition").first():
        try:
            GrantCheck([attempt]).admit(attempt)
        except Unstartable as refusal:
            raise NotFound(str(refusal)) from None


@retrying
def _output_file(session_id: SessionId, token: str, checksum: str) -> bytes | None:
    held = Attempt.objects.open().filter(token=token, node__in=session_id.row).first()
    files = output_files.inputs_of(held.run).values() if held else ()
    return next((output_files.content_of(f) for f in files if f.checksum == checksum), None)


@retrying
def blob_of_attempt(session_id: SessionId, token: str, checksum: str) -> int:
    """The id of content that this open attempt of the session needs."""
    held = Attempt.objects.open().filter(token=token, node__in=session_id.row)
    scripts = held.filter(script_version__blob__checksum=checksum)
    if blob_id := scripts.values_list("script_version__blob", flat=True).first():
        return int(blob_id)
    if run_id := held.values_list("run", flat=True).first():
        # An attempt that was given up as crashed may have added to its artifacts since.
        for look_up in (_bundle, _inputs, _inputs.__wrapped__):
            if blob_id := look_up(token, run_id).get(checksum):
                return int(blob_id)
    raise NotFound("No attempt that this node holds needs that file.")


@lru_cache(maxsize=16)
def _bundle(token: str, run_id: int) -> dict[str, int]:
    version = bundles.of_run(Run.objects.get(pk=run_id))
    if not (version and (tree := version.tree)):
        return {}
    packs = TreePack.objects.filter(tree=tree).values_list("blob__checksum", "blob")
    parts = [(tree.manifest.checksum, tree.manifest_id), *packs]
    return {checksum: blob_id for checksum, blob_id in parts if checksum}


@lru_cache(maxsize=16)
def _inputs(token: str, run_id: int) -> dict[str, int]:
    """Kept for each attempt, as its node asks for one file after another."""
    return {file.checksum: file.blob_id for file in inputs_of(Run.objects.get(pk=run_id))}


@retrying
def deleted(groups: Collection[str], checksums: Collection[str]) -> list[str]:
    """A node must not learn what other projects store, so their content counts as deleted."""
    projects = projects_granted(groups)
    # With the projects named, the index of checksums can be used.
    known = Blob.objects.filter(project__in=projects, checksum__in=checksums)
    return sorted(set(checksums).difference(known.values_list("checksum", flat=True)))
