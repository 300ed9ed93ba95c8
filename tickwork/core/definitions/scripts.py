"""Uploaded scripts and their versions."""

from datetime import datetime
from typing import IO

from django.db.models import QuerySet

from tickwork.common.errors import Invalid, NotFound, Outdated, TooLarge
from tickwork.common.names import MAX_LENGTH, is_name, require_name
from tickwork.core.audit import audit
from tickwork.core.db.database import transactional
from tickwork.core.definitions import drift
from tickwork.core.models import (
    AuditEntry,
    Blob,
    Need,
    Needed,
    Project,
    Script,
    ScriptVersion,
)
from tickwork.core.projects import trust
from tickwork.core.sql import bulk
from tickwork.core.store import blobs

MAX_BYTES = 200 * 1024 * 1024
TOO_LARGE = "A script may have at most 200 MB."
# What `draft_name` puts before a name.
_DRAFT = r"^test-run\.[0-9a-f]{16}\."


def listed(project: Project) -> QuerySet[ScriptVersion]:
    """The latest version of each script but the drafts."""
    versions = ScriptVersion.objects.current().filter(script__project=project)
    return versions.exclude(script__name__regex=_DRAFT)


def drafts(project: Project) -> QuerySet[ScriptVersion]:
    return ScriptVersion.objects.current().filter(
        script__project=project, script__name__regex=_DRAFT
    )


def find(project: Project, name: str, number: int | None = None) -> ScriptVersion:
    """One of the script's versions; without a number, the latest."""
    versions = ScriptVersion.objects.current().filter(script__project=project, script__name=name)
    if not (is_name(name) and (latest := versions.first())):
        raise NotFound(f"There is no script named {name!r}.")
    if number is None or number == latest.number:
        return latest
    if not 1 <= number < latest.number:
        raise NotFound(f"The script {name} has no version {number}.")
    if not (version := versions_of(latest.script).filter(number=number).first()):
        raise NotFound(f"Version {number} of the script {name} has expired or was deleted.")
    return version


def versions_of(script: Script) -> QuerySet[ScriptVersion]:
    return script.versions.select_related("script", "blob").order_by("-number")


def uses(project: Project) -> QuerySet[Need]:
    """A row for each script that a task or one of its steps runs."""
    return Need.objects.filter(kind=Needed.SCRIPT, task__project=project)


def upload(
    project: Project,
    name: str,
    file: IO[bytes],
    *,
    by: str,
    now: datetime,
    expected_version: int | None = None,
) -> tuple[ScriptVersion, bool]:
    """Make a seekable file the script's latest version; return that, and whether it is new."""
    require_name(name)
    blob = store(file, now, owner=project)
    return add_version(project, name, blob, by=by, now=now, expected_version=expected_version)


def restore(
    project: Project,
    name: str,
    number: int,
    *,
    by: str,
    now: datetime,
    expected_version: int | None = None,
) -> tuple[ScriptVersion, bool]:
    """The same, for the content of an earlier version."""
    blob = find(project, name, number).blob
    return add_version(project, name, blob, by=by, now=now, expected_version=expected_version)


def add_draft(project: Project, name: str, blob: Blob, *, by: str, now: datetime) -> str:
    """Let a test run execute a file without changing the script `name`; return its own name."""
    add_version(project, draft := draft_name(name, blob), blob, by=by, now=now)
    return draft


def draft_name(name: str, blob: Blob) -> str:
    prefix = f"test-run.{blob.checksum!s:.16}."
    return prefix + name[len(prefix) - MAX_LENGTH :]  # The end of a name says how it is run.


def store(file: IO[bytes], now: datetime, *, owner: Project) -> Blob:
    """Store a seekable file that may be a script. No script uses it yet."""
    size = file.seek(0, 2)
    if size > MAX_BYTES:
        raise TooLarge(TOO_LARGE)
    if not size:
        raise Invalid({"file": "The file is empty."})
    return blobs.put(owner, file, now)


@transactional
def add_version(
    project: Project,
    name: str,
    blob: Blob,
    *,
    by: str,
    now: datetime,
    expected_version: int | None = None,
) -> tuple[ScriptVersion, bool]:
    """Raises `Outdated` if the latest version is not the expected one, which is 0 for none."""
    project.lock()
    blobs.hold([blob], now, for_script=True)
    script, _ = Script.with_deleted.get_or_create(project=project, name=require_name(name))
    previous = script.versions.filter(number=script.latest).select_related("blob").first()
    if previous and previous.blob_id == blob.pk and not trust.is_gained_by_saving(previous):
        return previous, False
    if expected_version not in (None, present := previous.number if previous else 0):
        raise Outdated(f"The script {name} is at version {present}, not {expected_version}.")
    version, entry = next_version(project, script, blob, previous, by=by, now=now)
    script.save(update_fields=["latest", "deleted_at"])
    version.save()
    bulk.insert([entry])
    if script.source:
        drift.refresh_users(project, Needed.SCRIPT, name)
    return version, True


def next_version(
    project: Project,
    script: Script,
    blob: Blob,
    previous: ScriptVersion | None,
    *,
    by: str,
    now: datetime,
) -> tuple[ScriptVersion, AuditEntry]:
    """Change the script in memory; return its new version and the record of that, unsaved."""
    script.latest, script.deleted_at = script.latest + 1, None
    version = ScriptVersion(
        script=script,
        number=script.latest,
        blob=blob,
        author=by,
        by_superuser=audit.origin().is_superuser(),
        created_at=now,
    )
    action = "script.update" if previous else "script.create"
    before, after = as_audited(previous) if previous else None, as_audited(version)
    return version, audit.entry(
        action, script.name, project=project, by=by, now=now, before=before, after=after
    )


def as_audited(version: ScriptVersion) -> dict[str, object]:
    return {"version": version.number, "sha256": version.blob.checksum, "size": version.blob.size}
