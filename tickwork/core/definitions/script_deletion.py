"""Deleting a script or one of its versions, so that its content is really gone.

The rows stay, marked: past attempts keep their version's number, and no number is given twice.
"""

from collections.abc import Sequence
from datetime import datetime

from django.db.models import QuerySet

from tickwork.core.audit import audit
from tickwork.core.db.database import transactional
from tickwork.core.definitions import needs, scripts
from tickwork.core.models import (
    Attempt,
    Blob,
    Needed,
    Project,
    Run,
    Script,
    ScriptVersion,
)
from tickwork.core.runs import pins
from tickwork.core.store import cleanup


def require_unneeded(project: Project, name: str, number: int | None) -> None:
    chosen = scripts.find(project, name, number)
    needs.refuse_removal_of_latest(Needed.SCRIPT, name, number, chosen.script.latest)
    if number is None:
        needs.refuse_removal(project, Needed.SCRIPT, name)
    versions = _versions(project, name, number)
    drafts = _drafts(project, name, number)
    names = {draft.name for draft in drafts} | ({name} if number is None else set())
    runs = _started_with(project, versions) | _naming(project, names)
    needs.refuse_removal_for_runs(Needed.SCRIPT, name, number, runs)


def copies(project: Project, name: str, number: int | None) -> QuerySet[ScriptVersion]:
    """The versions that would still have the same content."""
    versions = _versions(project, name, number)
    same = ScriptVersion.objects.filter(blob__in=[each.blob_id for each in versions])
    others = same.exclude(pk__in=[each.pk for each in versions])
    others = others.exclude(script__in=_drafts(project, name, number))
    return others.select_related("script").order_by("script__name", "number")


def _versions(project: Project, name: str, number: int | None) -> list[ScriptVersion]:
    chosen = scripts.find(project, name, number)
    return list(scripts.versions_of(chosen.script)) if number is None else [chosen]


def _drafts(project: Project, name: str, number: int | None) -> list[Script]:
    """The files of test runs that have this content or, of a whole script, its name."""
    blobs = {each.blob_id for each in _versions(project, name, number)}
    of_tasks = set(scripts.uses(project).values_list("name", flat=True))
    return [
        draft.script
        for draft in scripts.drafts(project)
        if draft.script.name not in {name, *of_tasks}
        if draft.blob_id in blobs
        or (number is None and draft.script.name == scripts.draft_name(name, draft.blob))
    ]


def _started_with(project: Project, versions: Sequence[ScriptVersion]) -> set[int]:
    pinned = pins.of_unfinished_runs(project.pk).filter(script_version__in=versions)
    started = Run.objects.unfinished().filter(project=project, attempt_count__gt=0)
    attempts = Attempt.objects.filter(run__in=started, script_version__in=versions)
    return {*pinned.values_list("run", flat=True), *attempts.values_list("run", flat=True)}


def _naming(project: Project, names: set[str]) -> set[int]:
    if not names:
        return set()
    return needs.unfinished_runs(project, lambda spec: bool(names & pins.named_by(spec)[0]))


@transactional
def delete(project: Project, name: str, number: int | None, *, by: str, now: datetime) -> None:
    """Without a number, the whole script. Raises `Conflict` while anything needs it."""
    project.lock()
    require_unneeded(project, name, number)
    versions, drafts = _versions(project, name, number), _drafts(project, name, number)
    of_drafts = ScriptVersion.objects.filter(script__in=drafts)
    blob_ids = {each.blob_id for each in (*versions, *of_drafts)}
    of_drafts.delete()
    Script.objects.filter(pk__in=[draft.pk for draft in drafts]).delete()
    nothing = Blob.objects.create(project=project, created_at=now)
    marked = ScriptVersion.objects.filter(pk__in=[each.pk for each in versions])
    marked.update(blob=nothing, deleted_at=now)
    if number is None:
        script = Script.objects.filter(pk=versions[0].script_id)
        script.update(deleted_at=now, source="", applied_checksum="")
    action = "script.delete" if number is None else "script.delete_version"
    before = scripts.as_audited(versions[0])
    audit.record(action, name, project=project, by=by, now=now, before=before)
    cleanup.release(blob_ids, erase=True)
