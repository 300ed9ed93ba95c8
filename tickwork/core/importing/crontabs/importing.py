"""Importing crontabs: all their tasks in one transaction, and as often as one likes."""

import socket
from datetime import datetime

from tickwork.core.db.database import transactional
from tickwork.core.definitions.task_batches import Batch
from tickwork.core.importing.crontabs import mailto, naming, switching, users, watched_jobs
from tickwork.core.importing.crontabs.order import CrontabImport
from tickwork.core.importing.crontabs.preview import preview
from tickwork.core.importing.crontabs.report import SIGNATURE, ImportReport, Outcome, in_order
from tickwork.core.models import Node, NodeState, Project, Task
from tickwork.core.planning.watched_jobs import ping_keys
from tickwork.core.projects import allowances, grants
from tickwork.core.projects.visibility import Visibility
from tickwork.core.sql.write_budget import sparing_leases
from tickwork.schedules.crontab import Note
from tickwork.spec.definition_file import changed_fields
from tickwork.spec.task import TaskSpec, read_task

MAX_AUTHOR = 120

Specs = dict[str, TaskSpec]


def import_crontabs(
    project: Project,
    order: CrontabImport,
    *,
    by: str,
    now: datetime,
    with_channels: bool = False,
    url_of: watched_jobs.UrlOf = str,
) -> ImportReport:
    """New tasks are paused or watched. One that exists keeps its pause, and any edit."""
    draft = preview(order, now, ping_url=url_of(ping_keys.generate()))
    _keep_earlier_names(project, draft)
    specs = {task["name"]: read_task(task)[0] for task in draft.tasks}
    if order.dry_run:
        report = _compared(project, order, draft, specs)
    else:
        by = by[:MAX_AUTHOR] + SIGNATURE
        report = _save(project, order, draft, specs, by=by, now=now, with_channels=with_channels)
    if not with_channels:
        mailto.warn_unrouted(project, report)
    if order.watch:
        report.allow_users = []
        if not order.dry_run:
            watched_jobs.wrap_crontabs(project, report, order, url_of)
        return report
    if order.place:
        _check_nodes(Visibility.of(project), report, order)
    switching.explain(report, order, project.name, _still_watched(project, report))
    return report


def _keep_earlier_names(project: Project, draft: ImportReport) -> None:
    """An earlier version may have taken another word of a job's command for its program."""
    tags = {task["tags"][0] for task in draft.tasks}
    rows = Task.objects.existing().filter(project=project, tags__name__in=tags)
    stored = set(rows.values_list("tags__name", "name"))
    names = {job.name for job in draft.jobs}
    others = {(tag, naming.identity_in(name)): name for tag, name in stored if name not in names}
    for job, task in zip(draft.jobs, draft.tasks, strict=True):
        if ((tag := task["tags"][0]), job.name) not in stored:
            job.name = task["name"] = others.pop((tag, naming.identity_in(job.name)), job.name)


@transactional
def _save(
    project: Project,
    order: CrontabImport,
    draft: ImportReport,
    specs: Specs,
    *,
    by: str,
    now: datetime,
    with_channels: bool,
) -> ImportReport:
    project.lock()
    with sparing_leases(), allowances.changing_tasks(project):
        batch = Batch(project, by=by, now=now)
        report = _compared(project, order, draft, specs)
        # One that was imported to be run has waited, paused, for a switch that will not come.
        waiting = _paused_to_run(project, report) if order.watch else set()
        for job in report.jobs:
            if job.outcome in ("new", "updated"):
                is_fresh = job.outcome == "new" or job.name in waiting
                batch.save(specs[job.name], paused=not order.watch if is_fresh else None)
        batch.flush()
        if with_channels:
            mailto.route(project, report, by=by, now=now)
    return report


def _paused_to_run(project: Project, report: ImportReport) -> set[str]:
    paused = Task.objects.existing().paused().filter(project=project).select_related("definition")
    found = paused.filter(name__in=[job.name for job in report.jobs])
    return {task.name for task in found if not task.spec.ping}


def _still_watched(project: Project, report: ImportReport) -> set[str]:
    kept = [job.name for job in report.jobs if job.outcome == "kept"]
    found = Task.objects.existing().filter(project=project, name__in=kept)
    return {task.name for task in found.select_related("definition") if task.spec.ping}


def _compared(
    project: Project, order: CrontabImport, draft: ImportReport, specs: Specs
) -> ImportReport:
    """The draft with each job's outcome, and without those that cannot be saved."""
    rows = Task.objects.existing().filter(project=project)
    names = [job.name for job in draft.jobs]
    present = {task.name: task for task in rows.filter(name__in=names).select_related("definition")}
    report = ImportReport(errors=draft.errors, warnings=draft.warnings)
    refusals = _refusals_by_user(project, specs)
    for job, wanted in zip(draft.jobs, draft.tasks, strict=True):
        outcome, remark = _outcome(present.get(job.name), specs[job.name])
        if outcome in ("new", "updated") and refusals[job.user]:
            outcome, remark = None, refusals[job.user]
        if outcome is None:
            report.errors.append(Note(job.line, remark, job.file))
            continue
        if remark:
            report.warnings.append(Note(job.line, remark, job.file))
        report.jobs.append(job.model_copy(update={"outcome": outcome}))
        report.tasks.append(wanted)
    tags = {naming.tag_of(file, order) for file in order.files}
    if report.jobs:
        others = rows.filter(tags__name__in=tags).exclude(name__in=names)
        report.warnings += map(_left_over, others.order_by("name").values_list("name", flat=True))
    report.errors, report.warnings = in_order(report.errors), in_order(report.warnings)
    report.allow_users = sorted({job.user for job in report.jobs})
    return report


def _refusals_by_user(project: Project, specs: Specs) -> dict[str | None, str]:
    """What the project is not granted. All the jobs have one place, so one of each user tells."""
    samples = {spec.user: spec for spec in specs.values()}
    return {
        user: " ".join(problem for _, problem in grants.problems(project, spec))
        for user, spec in samples.items()
    }


def _outcome(task: Task | None, wanted: TaskSpec) -> tuple[Outcome | None, str]:
    """What becomes of the job, and what to say about that. None if its name is taken."""
    if task is None:
        return "new", ""
    changed = changed_fields(task.spec, wanted)
    if not changed:
        return "unchanged", ""
    if wanted.tags[0] not in task.spec.tags:
        origins = [tag for tag in task.spec.tags if tag.startswith(naming.TAG_PREFIX)]
        if origins and changed == ["tags"]:
            return "unchanged", f"It was imported already, and keeps the tag {origins[0]}."
        return None, f"A task named {task.name} exists, and lacks this crontab's tag."
    if task.spec.ping and not wanted.ping:
        return "kept", f"The task {task.name} is watched. Take it over to have Tickwork run it."
    if wanted.ping and not (task.spec.ping or task.paused):
        return "kept", f"Tickwork runs {task.name} already. Remove this line, or it runs twice."
    if task.definition.author.endswith(SIGNATURE):
        return "updated", ""
    return "kept", f"The task {task.name} was edited since its import, and stays as it is."


def _left_over(name: str) -> Note:
    return Note(
        None,
        f"The task {name} came from an earlier import, and its line is not among these jobs. "
        "If the line was changed, delete that task, or both will run, or it will be missed.",
    )


def _check_nodes(visibility: Visibility, report: ImportReport, order: CrontabImport) -> None:
    live = visibility.nodes().filter(state=NodeState.ALIVE).order_by("name")
    nodes = live.filter(name=order.node) if order.node else live.filter(groups__name=order.group)
    if not nodes:
        place = f"named {order.node}" if order.node else f"in group {order.group}"
        start = f"Start one with {users.flags(report.allow_users)}." * bool(report.allow_users)
        report.warn(Note(None, f"There is no live node {place}. {start}".strip()))
        return
    needed: set[str] = set()
    for node in nodes:
        if missing := [user for user in report.allow_users if user not in node.allowed_users]:
            needed.update(missing)
            report.warn(_not_allowed(node, missing))
            if node.host == socket.gethostname():
                report.warn(*users.unknown_here(missing))
    report.allow_users = sorted(needed)


def _not_allowed(node: Node, missing: list[str]) -> Note:
    as_root = "" if node.isolates_tasks else " as root"
    program = "agent" if node.is_agent else "trigger (or tickwork up)"
    return Note(
        None,
        f"The node {node.name} does not yet allow jobs of {', '.join(missing)}. Restart its "
        f"{program}{as_root} and add {users.flags(missing)}.",
    )
