"""The commands of `tickwork tasks` that deal with one task's definition."""

import json
from typing import Annotated

import typer

from tickwork.cli.connection import JsonOption, ProjectOption, connect
from tickwork.cli.questions import YesOption, confirm
from tickwork.cli.remote.run_options import TaskArgument
from tickwork.cli.results import show_change, show_list, show_one
from tickwork.client import TaskVersion

VersionOption = Annotated[
    int | None, typer.Option("--version", metavar="N", min=1, help="This version, not the latest.")
]
VersionArgument = Annotated[int, typer.Argument(metavar="VERSION", min=1, help="Its number.")]


def show(
    name: TaskArgument,
    version: VersionOption = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Show a task's fields, but for the empty ones."""
    client = connect(project)
    found = client.get_task(name) if version is None else client.get_task_version(name, version)
    data = dict(found.data)
    data = {"name": name} | data.pop("definition", {}) | data
    fields = {
        field: value
        if isinstance(value, str) and "\n" not in value
        else json.dumps(value, ensure_ascii=False)
        for field, value in data.items()
        if value not in (None, "", [], {})
    }
    show_one(found, as_json, fields)


def versions(
    name: TaskArgument, as_json: JsonOption = False, project: ProjectOption = None
) -> None:
    """List a task's versions, newest first."""
    found = connect(project).task_versions(name)
    show_list(found, as_json, ["VERSION", "SAVED (UTC)", "BY"], _row, "There is no version.")


def restore(
    name: TaskArgument,
    version: VersionArgument,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Save an earlier version's definition as a new version."""
    task = connect(project).restore_task(name, version)
    show_change(task, as_json, f"{name} is at version {task.version}, as it was at {version}.")


def delete(
    name: TaskArgument,
    yes: YesOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Delete a task. Its queued runs are stopped, a running one goes on, and its runs stay."""
    client = connect(project)
    task = client.get_task(name)
    confirm(f"Delete the task {name} of {client.project}, and stop its queued runs?", yes)
    client.delete_task(name)
    show_change(task, as_json, f"Deleted the task {name}.")


def _row(version: TaskVersion) -> list[object]:
    return [version.version, version.created_at, version.author]
