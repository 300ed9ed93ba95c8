"""Going back to an earlier apply, by applying what it defined once more."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from django.db.models import OuterRef, Subquery
from pydantic import BaseModel, ConfigDict, Field

from tickwork.bundles import differences
from tickwork.common.errors import Conflict, Invalid, OverQuota
from tickwork.core.definitions import trees, versions
from tickwork.core.importing.files import applies, applying
from tickwork.core.importing.files.wanted import Restore
from tickwork.core.models import AppliedItem, Apply, Definition, Project, Task, Tree
from tickwork.spec.definition_file import Application, Change, Outcome
from tickwork.spec.stored import load_spec

ALREADY_DUE = "Its one due time has passed, so it is not brought back."
_DEFINING = ("create", "update", "unchanged")
_PROBLEMS_SHOWN = 5
_FILES_SHOWN = 200

Files = list[dict[str, Any]]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    dry_run: bool = False
    adopt: bool = Field(False, description="Take back what another source manages by now.")
    latest: int | None = Field(
        None, description="Refuse (409) unless this is still the project's latest apply."
    )


def restore(project: Project, number: int, options: Options, *, by: str, now: datetime) -> Outcome:
    """All of it, or nothing: raises `Conflict` if a part can no longer be saved."""
    latest = applies.latest_number(project) if options.latest is None else options.latest
    apply = applies.find(project, number)
    items = _defined_by(apply)
    passed = {item.name for item in items if item.kind == "task" and _has_passed(item, now)}
    files = _files(apply, [i for i in items if i.kind != "task" or i.name not in passed])
    asked = Application.model_validate(
        {
            "files": files,
            "dry_run": options.dry_run,
            "adopt": options.adopt,
            "prune": bool(apply.sources),
            "commit": apply.commit or None,
            "dirty": apply.is_dirty,
        }
    )
    added = _added_since(apply) - {(item.kind, item.name) for item in items}
    try:
        outcome = applying.apply(
            project, asked, by=by, now=now, restore=Restore(number, latest, added)
        )
    except OverQuota:
        raise
    except Invalid as refusal:
        why = " ".join(list(_in_words(refusal, files))[:_PROBLEMS_SHOWN])
        raise Conflict(f"Apply {number} cannot be restored. {why}") from None
    for item in items:
        if {item.given.get("sha256"), item.given.get("digest")} & set(outcome.missing):
            why = _content_gone(item.kind, item.name)
            raise Conflict(f"Apply {number} cannot be restored. {why}")
    for change in outcome.changes if options.dry_run else []:
        if change.kind == "bundle" and change.before and change.after:
            _list_files(project, change, change.before["digest"], change.after["digest"])
    outcome.changes = [c for c in outcome.changes if c.kind != "task" or c.name not in passed]
    outcome.changes += [
        Change(kind="task", name=name, action="keep", note=ALREADY_DUE) for name in sorted(passed)
    ]
    return outcome


def _defined_by(apply: Apply) -> list[Any]:
    """Its items. A task's has the definition of that time as `json`, and today's as `present`."""
    version = Definition.objects.filter(
        project=apply.project_id, task_name=OuterRef("name"), number=OuterRef("version")
    )
    task = Task.objects.existing().filter(project=apply.project_id, name=OuterRef("name"))
    items = apply.items.filter(action__in=_DEFINING).order_by("pk")
    tasks = items.filter(kind="task").annotate(
        json=Subquery(version.values("json")), present=Subquery(task.values("definition__json"))
    )
    return [*items.exclude(kind="task"), *tasks]


def _has_passed(item: Any, now: datetime) -> bool:
    """Whether it would be refused for its `at`, or run a second time."""
    at = load_spec(item.json).at
    return bool(at and at <= now and not (item.present and load_spec(item.present).at == at))


def _files(apply: Apply, items: Sequence[Any]) -> Files:
    sources = sorted({*apply.sources, *(item.source for item in items)}) or [""]
    files: dict[str, dict[str, Any]] = {each: {"source": each, "tasks": []} for each in sources}
    for item in items:
        fields = versions.fields(Definition(json=item.json)) if item.kind == "task" else {}
        files[item.source].setdefault(f"{item.kind}s", []).append(fields | item.given)
    return list(files.values())


def _added_since(apply: Apply) -> set[tuple[str, str]]:
    later = AppliedItem.objects.filter(project=apply.project_id, apply__gt=apply.pk)
    created = later.filter(action="create").values_list("kind", "name")
    # Also by their age, as the apply that created one may have expired.
    tasks = Task.objects.filter(project=apply.project_id, created_at__gt=apply.created_at)
    return {*created, *(("task", name) for name in tasks.values_list("name", flat=True))}


def _list_files(project: Project, change: Change, *digests: str) -> None:
    """Add which files of a bundle would change, as `apply` does from those on its machine."""
    stored = {t.digest: t for t in Tree.objects.filter(project=project, digest__in=digests)}
    if stored.keys() != set(digests):  # One has just been deleted.
        return
    found = differences.between(*(trees.Reader(stored[digest]).entries for digest in digests))
    change.note = differences.summary(found)
    files = [{"path": e.path, "action": e.action, "note": e.note, "diff": None} for e in found]
    change.after = (change.after or {}) | {"files": files[:_FILES_SHOWN]}


def _in_words(refusal: Invalid, files: Files) -> Iterator[str]:
    for place, problem in refusal.problems.items():
        if not (match := re.fullmatch(r"files\.(\d+)\.(\w+)s\.(\d+)\.(.+)", place)):
            yield problem
            continue
        kind, field = match[2], match[4]
        name = files[int(match[1])][f"{kind}s"][int(match[3])]["name"]
        if field in ("sha256", "digest"):
            yield _content_gone(kind, name)
        else:
            yield problem if field == "name" else f"The {kind} {name}: {field}: {problem}"


def _content_gone(kind: str, name: str) -> str:
    return f"Its version of the {kind} {name} has been deleted."
