"""Storing the artifacts that a node sends, ahead of their attempt's result.

Every byte is asked for, also of content that the project has. Else a node could name any checksum
as an artifact, and be given that content as the next step's input.
"""

import io
from datetime import datetime

from django.db.models import Count, Sum

from tickwork.common import artifact_rules, node_crontab, output_rules
from tickwork.common.errors import Conflict, Invalid, NotFound, TooLarge
from tickwork.core.db.database import retrying, transactional
from tickwork.core.models import Artifact, Attempt, Blob, Presence, Run
from tickwork.core.runs.workflows import output_files
from tickwork.core.sql import locking
from tickwork.core.store import blobs, content, uploads
from tickwork.protocol import PIECE_BYTES, Piece


def put(node_id: int, piece: Piece, data: bytes, now: datetime) -> int | None:
    """Return the offset of the piece to send next; None once the file is stored."""
    if not artifact_rules.is_name(piece.name):
        raise Invalid({"name": "it cannot be an artifact's"})
    is_placed = 0 <= piece.offset < max(piece.size, 1) and not piece.offset % PIECE_BYTES
    if not is_placed or len(data) != min(PIECE_BYTES, piece.size - piece.offset):
        raise Invalid({"offset": "this is no piece of the file"})
    attempt = _unreported(node_id, piece.token)
    if piece.is_output:
        _keep_list(node_id, attempt.run_id, piece, _text_of_list(attempt, piece, data))
        return None
    if _is_stored(attempt, piece):
        return None
    project = attempt.run.project
    if piece.size > PIECE_BYTES:
        file = uploads.File(project, piece.token, piece.size, piece.checksum)
        if isinstance(blob := uploads.append(file, piece.offset, data, now), int):
            return blob
    elif content.checksum_of([data]) == piece.checksum:
        blob = blobs.put(project, io.BytesIO(data), now)
    else:
        raise Invalid({"checksum": uploads.MISMATCH})
    return None if _record(node_id, attempt.run_id, piece, blob, now) else 0


def _text_of_list(attempt: Attempt, piece: Piece, data: bytes) -> str:
    if piece.name not in (attempt.run.lists or ()):
        raise Invalid({"name": "no step goes through this output"})
    if piece.size > output_rules.MAX_BYTES_WITH_LISTS:
        raise TooLarge("the list is too long")
    if content.checksum_of([data]) != piece.checksum:
        raise Invalid({"checksum": uploads.MISMATCH})
    return data.decode(errors="replace")


@transactional
def _keep_list(node_id: int, run_id: int, piece: Piece, text: str) -> None:
    locking.lock_rows([run_id])
    output_files.keep_list(_unreported(node_id, piece.token), piece.name, text)


@retrying
def _unreported(node_id: int, token: str) -> Attempt:
    """Also one that was given up as crashed, whose result may still come."""
    attempts = Attempt.objects.filter(token=token, node=node_id).select_related("run__project")
    attempt = attempts.first()
    if attempt and attempt.finished_at is None:
        return attempt
    if attempt and attempt.is_unheard_of and attempt.run.project.presence == Presence.HERE:
        return attempt
    raise NotFound("This node holds no such attempt.")


@retrying
def _is_stored(attempt: Attempt, piece: Piece) -> bool:
    """Raises if it is not, and there is no room for it."""
    own = Artifact.objects.filter(run=attempt.run_id, attempt_number=attempt.number)
    if same := list(own.filter(name=piece.name).values_list("blob__checksum", "blob__size")):
        if same != [(piece.checksum, piece.size)]:
            raise Conflict("another file has this name")
        return True
    so_far = own.aggregate(files=Count("pk"), size=Sum("blob__size", default=0))
    if so_far["files"] >= artifact_rules.MOST_FILES:
        raise TooLarge(artifact_rules.TOO_MANY)
    if so_far["size"] + piece.size > artifact_rules.MOST_BYTES:
        raise TooLarge(artifact_rules.TOO_LARGE)
    return False


@transactional
def _record(node_id: int, run_id: int, piece: Piece, blob: Blob, now: datetime) -> bool:
    """False if the content has to be sent again."""
    locking.lock_rows([run_id])
    attempt = _unreported(node_id, piece.token)
    if not _is_stored(attempt, piece):
        try:
            blobs.hold([blob], now)
        except Conflict:  # The same content has just expired.
            return False
        if piece.holds_secret or _reads_crontabs(attempt.run):
            Blob.objects.filter(pk=blob.pk).update(holds_secret=True)
        Artifact.objects.create(
            project_id=blob.project_id,
            run_id=run_id,
            attempt_number=attempt.number,
            name=piece.name,
            blob=blob,
            created_at=now,
        )
    return True


def _reads_crontabs(run: Run) -> bool:
    """People keep passwords in those, which no runner knows for secrets."""
    return (
        not run.task_id
        and not run.parent_id
        and node_crontab.is_reader(run.definition.spec.command)
    )
