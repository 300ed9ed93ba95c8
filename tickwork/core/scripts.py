"""Uploaded scripts: stored once by checksum, in parts that any server's packets can carry."""

import hashlib
from collections.abc import Iterator
from datetime import datetime
from typing import IO

from django.db import IntegrityError

from tickwork.core.database import retrying, statement_bytes, transactional
from tickwork.core.errors import Invalid, NotFound, TooLarge
from tickwork.core.models import Blob, BlobPart, Project, Script, ScriptVersion
from tickwork.core.names import is_name, require_name

MAX_BYTES = 200 * 1024 * 1024
TOO_LARGE = "A script may have at most 200 MB."


def find(project: Project, name: str) -> ScriptVersion:
    """The script's latest version."""
    versions = ScriptVersion.objects.current().filter(script__project=project, script__name=name)
    if is_name(name) and (version := versions.first()):
        return version
    raise NotFound(f"There is no script named {name!r}.")


def upload(
    project: Project, name: str, file: IO[bytes], *, by: str, now: datetime
) -> tuple[ScriptVersion, bool]:
    """Make a seekable file the script's latest version; return that, and whether it is new."""
    require_name(name)
    return add_version(project, name, store(file, now), by=by, now=now)


def store(file: IO[bytes], now: datetime) -> Blob:
    """Store a seekable file's content, unless it is there already. No script uses it yet.

    Each part is committed alone: one long transaction would stall every writer on SQLite.
    """
    size = file.seek(0, 2)
    if size > MAX_BYTES:
        raise TooLarge(TOO_LARGE)
    if not size:
        raise Invalid({"file": "The file is empty."})
    digest = hashlib.sha256()
    for part in _parts(file, 1024 * 1024):
        digest.update(part)
    if stored := _stored(digest.hexdigest(), now):
        return stored
    blob = Blob.objects.create(size=size, created_at=now)
    for number, part in enumerate(_parts(file, statement_bytes())):
        _store_part(BlobPart(blob=blob, number=number, data=part))
    return _complete(blob, digest.hexdigest())


def _parts(file: IO[bytes], size: int) -> Iterator[bytes]:
    file.seek(0)
    return iter(lambda: file.read(size), b"")


@retrying
def _stored(checksum: str, now: datetime) -> Blob | None:
    same = Blob.objects.filter(checksum=checksum)
    same.update(created_at=now)  # If no version uses it yet, this keeps it from being tidied away.
    return same.first()


@transactional
def _store_part(part: BlobPart) -> None:
    BlobPart.objects.bulk_create([part])


def _complete(blob: Blob, checksum: str) -> Blob:
    try:
        Blob.objects.filter(pk=blob.pk).update(checksum=checksum)
    except IntegrityError:
        blob.delete()  # The same content was uploaded at the same time.
    return Blob.objects.get(checksum=checksum)


@transactional
def add_version(
    project: Project, name: str, blob: Blob, *, by: str, now: datetime
) -> tuple[ScriptVersion, bool]:
    Project.objects.select_for_update().get(pk=project.pk)
    script, _ = Script.objects.get_or_create(project=project, name=require_name(name))
    if same := script.versions.filter(number=script.latest, blob=blob).first():
        return same, False
    script.latest += 1
    script.save(update_fields=["latest"])
    return script.versions.create(number=script.latest, blob=blob, author=by, created_at=now), True


def content(blob_id: int) -> Iterator[bytes]:
    number = 0
    while (part := _part(blob_id, number)) is not None:
        yield part
        number += 1


@retrying
def _part(blob_id: int, number: int) -> bytes | None:
    data = BlobPart.objects.filter(blob=blob_id, number=number).values_list("data", flat=True)
    return next((bytes(part) for part in data), None)
