"""`tickwork tasks` and `tickwork why`."""

import sys
from typing import Annotated

import typer

from tickwork.cli.completion import task_names
from tickwork.cli.connection import JsonOption, ProjectOption, connect
from tickwork.cli.errors import BadInput
from tickwork.cli.remote import task_definitions, task_events, watched
from tickwork.cli.remote.following import describe
from tickwork.cli.remote.groups import listing
from tickwork.cli.remote.run_options import TaskArgument
from tickwork.cli.results import show_list
from tickwork.cli.tables import in_utc
from tickwork.cli.terminal import note, print_json
from tickwork.client import Client, Task, TaskChanges
from tickwork.common.command_lines import command_line
from tickwork.schedules import format_duration

MOST_COUNTED = 10_000  # Of the runs that wait for a task or a lock, by the API.

app = typer.Typer(help="List, show and delete tasks, and pause and resume their schedules.")

Names = Annotated[
    list[str] | None,
    typer.Argument(metavar="NAME", help="Tasks' names.", autocompletion=task_names),
]
Tags = Annotated[
    list[str] | None,
    typer.Option("--tag", metavar="TAG", help="The tasks with this tag; if repeated, with all."),
]


@listing(app)
def list_tasks(
    tags: Tags = None,
    state: Annotated[
        str | None,
        typer.Option("--state", metavar="STATE", help="Such as failing, running or paused."),
    ] = None,
    group: Annotated[str | None, typer.Option(metavar="NAME", help="In this group.")] = None,
    search: Annotated[str | None, typer.Option(metavar="WORDS", help="With these words.")] = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """List the tasks."""
    client = connect(project)
    found = client.tasks(search=search, state=state, group=group, tags=tags or [])
    listed = sorted(found, key=lambda task: task.name)
    headings = ["TASK", "STATE", "SCHEDULE", "NEXT (UTC)", "WHERE", "TAGS"]
    importing = command_line("import-crontab", "FILE", project=client.project)
    applying = command_line("apply", "FILE", project=client.project)
    none = f"No task was found. Add some with `{importing}` or `{applying}`."
    show_list(listed, as_json, headings, _row, none)


@app.command()
def pause(
    names: Names = None,
    tags: Tags = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Shown with it.")] = None,
    until: Annotated[
        str | None, typer.Option(metavar="ISO", help="Resume then; read in each task's zone.")
    ] = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Pause schedules. Runs that are queued or running go on."""
    client = connect(project)
    changes = client.pause_tasks(_choose(client, names, tags), reason=reason, until=until)
    _show(changes, "Paused {}.", "{} was paused already, and keeps that pause.", as_json)


@app.command()
def resume(
    names: Names = None,
    tags: Tags = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Resume schedules, from now."""
    client = connect(project)
    changes = client.resume_tasks(_choose(client, names, tags))
    _show(changes, "Resumed {}.", "{} was not paused.", as_json)


for command in (
    task_definitions.show,
    task_events.events,
    task_definitions.versions,
    task_definitions.restore,
    task_definitions.delete,
    watched.take_over,
    watched.replace_ping_url,
):
    app.command()(command)


def why(task: TaskArgument, as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """Say why a task is not running now, and when it will."""
    client = connect(project)
    found = client.why(task)
    if as_json:
        print_json(found.data)
        return
    lines = [found.summary, *map(describe, found.runs[1:])]
    if (more := found.unfinished - len(found.runs)) > 0:
        least = "at least " if found.unfinished > MOST_COUNTED else ""
        runs = command_line("runs", "--task", task, project=client.project)
        lines.append(f"It has {least}{more:,} more unfinished: {runs}")
    lines += [found.outlook, *(f"In the way: {obstacle}" for obstacle in found.obstacles)]
    if last := found.last_run:
        lines.append(f"Last, due at {in_utc(last.due_at)} UTC: {describe(last)}")
    for line in lines:
        note(line, sys.stdout)


def _choose(client: Client, names: list[str] | None, tags: list[str] | None) -> list[str]:
    if bool(names) == bool(tags):
        raise BadInput("Give either names or --tag.")
    if not tags:
        return names or []
    if not all(tag.strip() for tag in tags):
        raise BadInput("--tag is empty.")  # As a filter, it would match every task.
    if not (tagged := sorted(task.name for task in client.tasks(tags=tags))):
        raise BadInput(f"No task has the tag {' and the tag '.join(tags)}.")
    return tagged


def _show(changes: TaskChanges, affected: str, unchanged: str, as_json: bool) -> None:
    if as_json:
        print_json(changes.data)
        return
    for line in [
        *map(affected.format, changes.affected),
        *map(unchanged.format, changes.unchanged),
    ]:
        note(line, sys.stdout)


def _row(task: Task) -> list[object]:
    where = f"node {task.node}" if task.node else task.group
    return [
        task.name,
        _state(task),
        _schedule(task),
        task.next_run_at,
        "elsewhere" if task.ping else where,
        task.tags,
    ]


def _state(task: Task) -> str:
    if task.paused:
        return "paused"
    if task.schedule_error:
        return "bad_schedule"
    return "scheduled" if task.next_at else "listening" if task.data.get("on") else "unscheduled"


def _schedule(task: Task) -> str:
    if task.cron:
        return task.cron if task.timezone == "UTC" else f"{task.cron} ({task.timezone})"
    if task.every:
        return f"every {format_duration(task.every)}"
    return "once" if task.at else "on events" if task.data.get("on") else "on request"
