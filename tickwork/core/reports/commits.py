"""Which apply, and so which commit, a run's work came from. It is worked out when read."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from tickwork.core.models import AppliedItem, Apply, Pin
from tickwork.core.reports.executions import Execution
from tickwork.core.runs import pins
from tickwork.core.sql import bundles as bundle_sql


class _Used(NamedTuple):
    kind: str
    name: str
    version: int | None
    created_at: datetime


def apply_of(execution: Execution) -> Apply | None:
    """The latest before the run's start that has its task and files in the versions that it ran.

    None for a run that has not started, and if one of them was changed in another way.
    """
    run, version = execution.run, execution.version
    started_at = run.outermost.started_at
    if not (execution.attempts and started_at and version.number):
        return None
    task = _Used("task", version.task_name, version.number, version.created_at)
    parts = list(_parts(execution))
    # A node's clock may be a little behind, but no run starts before what it runs is there.
    until = max(started_at, *(each.created_at for each in (task, *parts)))
    items = AppliedItem.objects.filter(project=run.project_id)
    of_task = items.filter(kind="task", name=task.name, version=task.version)
    candidates = of_task.filter(apply__created_at__lte=until).order_by("-apply_id")
    if not (newest := candidates.select_related("apply").first()):
        return None
    # What the files only name, such as a script that was uploaded apart, is no part of a commit.
    own = newest.apply.items.filter(name__in={each.name for each in parts}).exclude(version=None)
    applied = {(item.kind, item.name): item.version for item in own} if parts else {}
    differing = [e for e in parts if applied.get((e.kind, e.name), e.version) != e.version]
    if not differing:
        return newest.apply
    # An apply has the time at which it began, so the run may have started while it was under way.
    if not (earlier := candidates.filter(apply__lt=newest.apply_id).first()):
        return None
    had = items.filter(apply=earlier.apply_id, name__in={each.name for each in parts})
    found = set(had.values_list("kind", "name", "version"))
    return earlier.apply if all(e[:3] in found for e in parts if e[:2] in applied) else None


def _parts(execution: Execution) -> Iterator[_Used]:
    run, spec = execution.run, execution.spec
    if not run.is_parent:
        if script := execution.attempts[-1].script_version:
            yield _Used("script", spec.script or "", script.number, script.created_at)
        if bundle := bundle_sql.of_run(run):
            yield _Used("bundle", spec.bundle_name or "", bundle.number, bundle.created_at)
        return
    scripts, tasks = pins.named_by(spec)
    names = {"script": scripts, "task": tasks, "bundle": spec.bundle_names}
    pinned = Pin.objects.filter(run=run.outermost).select_related(
        "script_version", "bundle_version", "definition"
    )
    for pin in pinned.defer("definition__json") if any(names.values()) else []:
        row = pin.script_version or pin.bundle_version or pin.definition
        if row and pin.name in names[pin.kind]:
            yield _Used(pin.kind, pin.name, row.number, row.created_at)
