"""A crontab's MAILTO, as a mail channel for the tasks of its jobs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from django.conf import settings

from tickwork.common.digests import digest
from tickwork.common.errors import Conflict, Invalid
from tickwork.core.alerts import channels
from tickwork.core.alerts.cases import Case, is_routed
from tickwork.core.alerts.mailto import addresses_among
from tickwork.core.importing.crontabs.report import SIGNATURE, ImportReport
from tickwork.core.models import AlertEvent, Channel, Project
from tickwork.schedules.crontab import Note

PREFIX = "mailto-"
TROUBLES = [AlertEvent.FAILED, AlertEvent.CRASHED, AlertEvent.MISSED, AlertEvent.RECOVERED]
EVENTS = [*TROUBLES, AlertEvent.OUTPUT]


def route(project: Project, report: ImportReport, *, by: str, now: datetime) -> None:
    plan = _Plan(project, report)
    for channel, changes in plan.changed:
        _reroute(channel, changes, report, by, now)
    for name, url, tasks in plan.new:
        _save(project, name, {"url": url, "events": EVENTS, "tasks": tasks}, report, by, now)
    if plan.sends_mail and not settings.TICKWORK_SMTP_URL:
        report.warn(Note(None, "No mail goes to MAILTO until TICKWORK_SMTP_URL is set."))


def warn_unrouted(project: Project, report: ImportReport) -> None:
    """Say what `route` would do, to someone who may not change channels."""
    plan = _Plan(project, report)
    steps = [f"add a channel for {url} with the event `output`" for _, url, _ in plan.new]
    for channel, changes in plan.changed:
        if "tasks" in changes:
            steps.append(f"update the tasks of the channel {channel.name}")
        if "events" in changes:
            steps.append(f"add the event `output` to the channel {channel.name}")
    for step in steps:
        why = "MAILTO takes no effect, because changing channels needs the role admin."
        report.warn(Note(None, f"{why} Ask an admin to {step}, under Settings."))


class _Plan:
    """It moves only the tasks that this import saves, so that an admin's changes last."""

    def __init__(self, project: Project, report: ImportReport) -> None:
        everyone = list(channels.listed(project))
        present = {each.name: each for each in everyone if each.name.startswith(PREFIX)}
        mailing = [each for each in everyone if each.wants(AlertEvent.OUTPUT)]
        saved = {job.name for job in report.jobs if job.outcome in ("new", "updated")}
        named, by_url = set(), defaultdict(list)
        for job, task in zip(report.jobs, report.tasks, strict=True):
            if not (addresses := addresses_among(task["env"].get("MAILTO", ""))):
                continue
            url = f"mailto:{','.join(addresses)}"
            named.add(_name(url))
            # An editor's import leaves the channel to a later one by an admin.
            lacks_channel = job.outcome == "unchanged" and _name(url) not in present
            if job.name in saved or (lacks_channel and not _is_routed(task, mailing)):
                by_url[url].append(job.name)
        wanted = {_name(url): url for url in by_url}
        self.sends_mail = bool(wanted)
        self.new = [
            (name, url, sorted(by_url[url])) for name, url in wanted.items() if name not in present
        ]
        self.changed: list[tuple[Channel, dict[str, Sequence[str]]]] = []
        for name, channel in present.items():
            joining = by_url[wanted[name]] if name in wanted else []
            tasks = sorted({*channel.tasks} - saved | {*joining})
            changes: dict[str, Sequence[str]] = {}
            if channel.tasks and tasks != sorted(channel.tasks):
                changes["tasks"] = tasks
            is_untouched = name in named and channel.updated_by.endswith(SIGNATURE)
            if channel.events == TROUBLES and (joining or is_untouched):  # As 1.0.0 made it.
                changes["events"] = EVENTS
            if changes:
                self.changed.append((channel, changes))


def _name(url: str) -> str:
    return PREFIX + digest(url)[:8]


def _is_routed(task: Mapping[str, Any], among: Sequence[Channel]) -> bool:
    case = Case(task=task["name"], tags=task["tags"], run=None, state=None, cause=None, reason="")
    return any(is_routed(case, channel) for channel in among)


def _reroute(
    channel: Channel,
    changes: Mapping[str, Sequence[str]],
    report: ImportReport,
    by: str,
    now: datetime,
) -> None:
    if changes.get("tasks") == [] and not channel.tags:  # It would get the whole project's alerts.
        channels.delete(channel.project, channel.name)
        return
    kept = {field: getattr(channel, field) for field in ("events", "tasks", "tags", "remind_every")}
    _save(channel.project, channel.name, {**kept, **changes}, report, by, now)


def _save(
    project: Project,
    name: str,
    fields: Mapping[str, object],
    report: ImportReport,
    by: str,
    now: datetime,
) -> None:
    try:
        channels.save(project, name, fields, by=by, now=now)
    except (Conflict, Invalid) as refusal:
        report.warn(Note(None, f"MAILTO could not become the channel {name}. {refusal}"))
