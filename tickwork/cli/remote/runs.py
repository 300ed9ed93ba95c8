"""The commands that start, steer and list runs."""

import sys
from datetime import UTC, datetime
from functools import partial
from typing import Annotated

import typer

from tickwork.cli.completion import node_names, task_names
from tickwork.cli.connection import JsonOption, ProjectOption, connect
from tickwork.cli.errors import BadInput
from tickwork.cli.remote import following
from tickwork.cli.remote.log_printer import LogPrinter
from tickwork.cli.remote.run_options import (
    KeyOption,
    ParamsOption,
    PriorityOption,
    TaskArgument,
    read_params,
)
from tickwork.cli.results import LIMIT, LimitOption, newest, show_list
from tickwork.cli.terminal import note, print_json, print_json_list
from tickwork.client import Run
from tickwork.common.words import shortened
from tickwork.schedules import format_duration

RunArgument = Annotated[int, typer.Argument(metavar="RUN", min=1, help="A run's id.")]
WaitOption = Annotated[
    bool, typer.Option("--wait", help="Stream the log, and exit 1 unless the run succeeds.")
]


def run(
    task: TaskArgument,
    wait: WaitOption = False,
    params: ParamsOption = None,
    priority: PriorityOption = None,
    not_before: Annotated[
        str | None, typer.Option(metavar="ISO", help="Start no sooner than this.")
    ] = None,
    after: Annotated[
        list[int] | None, typer.Option(metavar="RUN", help="Wait for this run; may be repeated.")
    ] = None,
    key: KeyOption = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Run a task now."""
    client, values = connect(project), read_params(params)
    queued = client.run(
        task, params=values, priority=priority, not_before=not_before, after=after, key=key
    )
    following.report_queued(client, queued, wait=wait, as_json=as_json)


def rerun(
    run_id: RunArgument,
    wait: WaitOption = False,
    all_steps: Annotated[
        bool, typer.Option("--all-steps", help="Repeat the steps that succeeded, too.")
    ] = False,
    key: KeyOption = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Run a finished run's due time again."""
    client = connect(project)
    queued = client.rerun(run_id, keep_succeeded=not all_steps, key=key)
    following.report_queued(client, queued, wait=wait, as_json=as_json)


def logs(
    run_id: RunArgument,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Go on until the run has ended.")
    ] = False,
    attempt: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="This attempt instead of the last.")
    ] = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Print a run's output."""
    client, printer = connect(project), LogPrinter(run_id, sys.stdout)
    found = client.get_run(run_id)
    if follow:
        if attempt and attempt > (len(found.attempts) or 1):
            raise BadInput(f"Run {run_id} has no attempt {attempt}.")
        first = attempt or len(found.attempts) or 1
        note(
            following.describe(following.follow(client, found, first, None if as_json else printer))
        )
        return
    chunks = client.log(run_id, attempt=attempt)
    if as_json:
        print_json_list(chunk.data for chunk in chunks)
    else:
        for chunk in chunks:
            printer.print(chunk)
        printer.make_way()
    if not found.attempts:
        note(following.describe(found))
    following.warn_of_missing_output(found)


def pause(run_id: RunArgument, as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """Pause a run. For a task's schedule, see `tasks pause`."""
    _show(connect(project).pause(run_id), as_json)


def resume(run_id: RunArgument, as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """Resume a paused run."""
    _show(connect(project).resume(run_id), as_json)


def stop(run_id: RunArgument, as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """Stop a run, or cancel one that has not started. A second stop ends a workflow's clean-up."""
    _show(connect(project).stop(run_id), as_json)


def runs(
    task: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of this task.", autocompletion=task_names)
    ] = None,
    state: Annotated[
        str | None, typer.Option("--state", metavar="STATE", help="Such as running or failed.")
    ] = None,
    node: Annotated[
        str | None, typer.Option(metavar="NAME", help="On this node.", autocompletion=node_names)
    ] = None,
    parent: Annotated[
        int | None, typer.Option(metavar="RUN", help="This run's steps or items.")
    ] = None,
    since: Annotated[str | None, typer.Option(metavar="ISO", help="Due from then on.")] = None,
    until: Annotated[str | None, typer.Option(metavar="ISO", help="Due before then.")] = None,
    limit: LimitOption = LIMIT,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """List runs, newest first."""
    find = partial(connect(project).runs, task=task, state=state, node=node, parent=parent)
    found = newest(partial(find, since=since, until=until), limit)
    headings = ["RUN", "TASK", "STATE", "DUE (UTC)", "TOOK", "NODE", "REASON"]
    show_list(found, as_json, headings, _row, "No run was found.")


def _row(run: Run) -> list[object]:
    name = f"{run.parent}/{run.step}" if run.parent else run.task
    if run.item is not None:
        name = f"{name} ({shortened(run.item, 40)})"
    return [run.id, name, run.state, run.due_at, _took(run), run.node, run.reason]


def _took(run: Run) -> str | None:
    if run.started_at is None:
        return None
    seconds = ((run.finished_at or datetime.now(UTC)) - run.started_at).total_seconds()
    return format_duration(round(seconds)) if seconds >= 1 else "<1s"


def _show(run: Run, as_json: bool) -> None:
    if as_json:
        print_json(run.data)
    else:
        note(following.describe(run), sys.stdout)
