"""Which entries of the audit log concern a task, though their subject is something else.

It is worked out from the task's versions when the log is read, so it holds for old entries too.
"""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Q

from tickwork.common import names
from tickwork.core.definitions import needs
from tickwork.core.models import (
    Alert,
    BundleVersion,
    Definition,
    Needed,
    Project,
    ScriptVersion,
    Task,
)

MOST_VERSIONS = 500
MOST_USES = 300  # Each is a term of the query, and SQLite takes a thousand.
MOST_ACKNOWLEDGED = 5000
TAG = "tag"
_UPLOADED: dict[str, Any] = {
    Needed.SCRIPT: ScriptVersion.with_deleted,
    Needed.BUNDLE: BundleVersion.with_deleted,
}


class Use(NamedTuple):
    """A time in which the task had a script, a bundle, a secret, a calendar or a tag."""

    kind: str
    name: str
    since: datetime
    until: datetime | None


def entries(project: Project | None, name: str) -> Q:
    """Without a project, those of any task of this name."""
    if not names.is_name(name):
        return Q(pk__in=[])
    quoted = re.escape(json.dumps(name))
    wanted = (
        _about(name, "task.")
        | Q(action__startswith="run.", subject__regex=f"^{re.escape(name)} #")
        | _having(f'"task": {quoted}', "silence.", "alert.")
        | _having(re.escape(json.dumps(f"tasks.{name}") + ":"), "run.batch", "alert.")
        | _having(rf'"tasks": \[[^\]]*{quoted}', "channel.", "token.")
    )
    tasks = Task.objects.filter(name=name)
    for task in tasks.filter(project=project) if project else tasks:
        related = [_acknowledgements(task), *(_changes(task, use) for use in _uses(task))]
        wanted |= Q(project=task.project_id) & Q(*related, _connector=Q.OR)
    return wanted


def _about(name: str, action: str) -> Q:
    # Names differ by case, and MySQL would compare this column without it.
    return Q(action__startswith=action, subject__regex=f"^{re.escape(name)}$")


def _having(pattern: str, *actions: str) -> Q:
    """Entries of these actions with a field that matches, in the JSON that is stored."""
    of_actions = Q(*(("action__startswith", action) for action in actions), _connector=Q.OR)
    return of_actions & (Q(before__regex=pattern) | Q(after__regex=pattern))


def _acknowledgements(task: Task) -> Q:
    """1.0.0 recorded only the alert's id, which tells the task for as long as the alert is kept."""
    alerts = Alert.objects.filter(project=task.project_id).exclude(acknowledged_at=None)
    rows = alerts.order_by("-pk").values_list("pk", "cases")[:MOST_ACKNOWLEDGED]
    ids = [str(pk) for pk, cases in rows if any(case["task"] == task.name for case in cases)]
    # A move gives alerts other ids, so the time must fit too.
    return Q(action="alert.acknowledge", subject__in=ids, at__in=alerts.values("acknowledged_at"))


def _uses(task: Task) -> list[Use]:
    """The latest first."""
    uses: list[Use] = []
    later: dict[tuple[str, str], int] = {}  # What the next version has, with its place in `uses`.
    until = task.deleted_at
    versions = Definition.objects.filter(project=task.project_id, task_name=task.name)
    for version in versions.exclude(number=None).order_by("-number")[:MOST_VERSIONS]:
        places = {}
        for key in _named_by(version):
            if key in later:
                places[key] = later[key]
                uses[later[key]] = uses[later[key]]._replace(since=version.created_at)
            else:
                places[key] = len(uses)
                uses.append(Use(*key, version.created_at, until))
        later, until = places, version.created_at
    return uses[:MOST_USES]


def _named_by(version: Definition) -> Iterator[tuple[str, str]]:
    try:
        spec = version.spec
    except ValueError:  # A definition that has gone bad still has a history.
        return
    yield from ((TAG, tag) for tag in set(spec.tags))
    for kind, named in needs.of(spec).items():
        if kind != Needed.TASK:
            yield from ((kind, name) for name in sorted(named))


def _changes(task: Task, use: Use) -> Q:
    since = _first_upload(task, use) if use.kind in _UPLOADED else use.since
    meanwhile = Q(at__gte=since) & (Q(at__lt=use.until) if use.until else Q())
    if use.kind == TAG:
        with_tag = _having(re.escape(f'"tag": {json.dumps(use.name)}'), "silence.")
        return meanwhile & with_tag & ~_having('"task": ', "silence.")
    return meanwhile & _about(use.name, f"{use.kind}.")


def _first_upload(task: Task, use: Use) -> datetime:
    """When the version was stored that the task began with, which was before the task named it."""
    own = {f"{use.kind}__project": task.project_id, f"{use.kind}__name": use.name}
    earlier = _UPLOADED[use.kind].filter(**own, created_at__lte=use.since)
    return earlier.order_by("-number").values_list("created_at", flat=True).first() or use.since
