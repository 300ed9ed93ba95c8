"""The commands that say what has happened, and what was used."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Annotated

import typer

from tickwork.cli.completion import node_names, one_of, task_names
from tickwork.cli.connection import JsonOption, ProjectOption, connect
from tickwork.cli.errors import BadInput
from tickwork.cli.remote.projects import amount
from tickwork.cli.results import LIMIT, LimitOption, newest, show_list, show_one
from tickwork.client import AuditEntry, Event, Figures, LogHit, Quota, Ranked, Usage
from tickwork.schedules import format_duration

Task = Annotated[
    str | None, typer.Option(metavar="NAME", help="Of this task.", autocompletion=task_names)
]
Node = Annotated[
    str | None, typer.Option(metavar="NAME", help="On this node.", autocompletion=node_names)
]
Since = Annotated[str | None, typer.Option(metavar="ISO", help="From then on.")]
Until = Annotated[str | None, typer.Option(metavar="ISO", help="Before then.")]
AllProjects = Annotated[bool, typer.Option("--all-projects", help="Of the whole installation.")]


def audit(
    search: Annotated[str | None, typer.Option(metavar="WORDS", help="With these words.")] = None,
    actor: Annotated[
        str | None, typer.Option(metavar="NAME", help="By this user or token.")
    ] = None,
    action: Annotated[
        str | None, typer.Option(metavar="NAME", help="Such as task.pause, or task.")
    ] = None,
    task: Task = None,
    since: Since = None,
    until: Until = None,
    all_projects: AllProjects = False,
    limit: LimitOption = LIMIT,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """List who changed what, newest first."""
    _refuse_both(all_projects, project)
    find = partial(
        connect(project).audit,
        text=search,
        actor=actor,
        action=action,
        task=task,
        since=since,
        until=until,
        all_projects=all_projects,
    )
    headings = ["AT (UTC)", "PROJECT", "WHO", "ACTION", "SUBJECT", "CHANGED"]
    show_list(newest(find, limit), as_json, headings, _audit_row, "No entry was found.")


def events(limit: LimitOption = LIMIT, as_json: JsonOption = False) -> None:
    """List what happened to the installation: crashes, holds, and work that cannot run."""
    headings = ["AT (UTC)", "KIND", "SUBJECT", "ONGOING", "MESSAGE"]
    show_list(newest(connect().events, limit), as_json, headings, _event_row, "There is no event.")


def search_logs(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="Within one line, in any case.")],
    task: Task = None,
    node: Node = None,
    since: Since = None,
    until: Until = None,
    limit: LimitOption = LIMIT,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Find lines in the output of runs, newest first."""
    find = partial(
        connect(project).search_logs, text, task=task, node=node, since=since, until=until
    )
    headings = ["RUN", "ATTEMPT", "LINE", "AT (UTC)", "TEXT"]
    show_list(newest(find, limit), as_json, headings, _hit_row, "No line was found.")


def statistics(
    task: Task = None,
    node: Node = None,
    group: Annotated[str | None, typer.Option(metavar="NAME", help="In this group.")] = None,
    rank: Annotated[
        str | None,
        typer.Option(
            metavar="ORDER",
            help="List the busiest, slowest or flakiest instead.",
            autocompletion=one_of("busiest", "slowest", "flakiest"),
        ),
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(
            metavar="KIND",
            help="What to rank: task (the default), node or group.",
            autocompletion=one_of("task", "node", "group"),
        ),
    ] = None,
    since: Since = None,
    until: Until = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Show counts, failures and durations; by default of the last day."""
    if (rank and (task or node or group)) or (by and not rank):
        raise BadInput("--by goes with --rank, and --task, --node and --group go without it.")
    client = connect(project)
    start, end = _with_offset("--since", since), _with_offset("--until", until)
    if rank:
        ranked = client.ranking(rank, by=by or "task", since=start, until=end)
        headings = [(by or "task").upper(), "EXECUTIONS", "FAILING", "DURATION"]
        show_list(ranked, as_json, headings, _ranked_row, "Nothing is ranked in this period.")
        return
    found = client.statistics(task=task, node=node, group=group, since=start, until=end)
    fields = {
        "From": found.since,
        "To": found.until,
        "Runs": _counts(found.total.runs),
        "Executions": _counts(found.total.executions),
        "Causes": _counts(found.total.causes),
        "Failing": _failing(found.total),
        "Duration": _percentiles(found.total.duration),
        "Lateness": _percentiles(found.total.lateness),
    }
    show_one(found, as_json, fields)


def usage(
    since: Annotated[
        str | None, typer.Option(metavar="DAY", help="By default, the month's first.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="DAY", help="Included. By default, today.")
    ] = None,
    all_projects: AllProjects = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """List what a project has used, by day in UTC."""
    _refuse_both(all_projects, project)
    days = connect(project).usage(since=since, until=until, all_projects=all_projects)
    headings = ["PROJECT", "DAY", "RUNS", "EXECUTIONS", "SLOT-SECONDS", "CPU-SECONDS", "GIB-HOURS"]
    show_list(days, as_json, headings, _usage_row, "Nothing was used in this period.")


def quotas(as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """List a project's quotas, each with its present use."""
    found = connect(project).quotas()
    show_list(found, as_json, ["QUOTA", "USED", "LIMIT"], _quota_row, "There is no quota.")


def _refuse_both(all_projects: bool, project: str | None) -> None:
    if all_projects and project is not None:
        raise BadInput("Give either --project or --all-projects.")


def _with_offset(option: str, text: str | None) -> datetime | None:
    """The routes of statistics need an offset, where the other commands take UTC for granted."""
    try:
        instant = None if text is None else datetime.fromisoformat(text)
    except ValueError:
        raise BadInput(f"{option}: Give a time such as 2030-12-24T18:00.") from None
    return instant and instant.replace(tzinfo=instant.tzinfo or UTC)


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


def _failing(figures: Figures) -> str | None:
    return None if figures.failure_rate is None else f"{figures.failure_rate:.1%}"


def _percentiles(seconds: Mapping[str, float] | None) -> str:
    return ", ".join(
        f"{name} {format_duration(round(n, 2))}" for name, n in (seconds or {}).items()
    )


def _audit_row(entry: AuditEntry) -> list[object]:
    changed = sorted(entry.before | entry.after)
    return [entry.at, entry.project, entry.actor, entry.action, entry.subject, changed]


def _event_row(event: Event) -> list[object]:
    return [
        event.created_at,
        event.kind,
        event.subject,
        "yes" if event.ongoing else None,
        event.message,
    ]


def _hit_row(hit: LogHit) -> list[object]:
    return [hit.run, hit.attempt, hit.line, hit.at, hit.text]


def _ranked_row(ranked: Ranked) -> list[object]:
    figures = ranked.figures
    return [
        ranked.name,
        sum(figures.executions.values()),
        _failing(figures),
        _percentiles(figures.duration),
    ]


def _usage_row(day: Usage) -> list[object]:
    figures = (f"{n:.3f}" for n in (day.slot_seconds, day.cpu_seconds, day.memory_gib_hours))
    return [day.project, day.day, day.runs, day.executions, *figures]


def _quota_row(quota: Quota) -> list[object]:
    return [
        quota.name,
        *(None if n is None else amount(quota.name, n) for n in (quota.used, quota.limit)),
    ]
