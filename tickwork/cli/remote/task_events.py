"""`tickwork tasks events`."""

import sys
from typing import Annotated

import typer

from tickwork.cli.connection import JsonOption, ProjectOption, connect
from tickwork.cli.remote.run_options import TaskArgument
from tickwork.cli.tables import print_table
from tickwork.cli.terminal import note, print_json
from tickwork.client import TaskEvent


def events(
    task: TaskArgument,
    limit: Annotated[int | None, typer.Option(metavar="N", help="The latest so many.")] = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """List a task's recent events, with what became of each."""
    found = connect(project).task_events(task, limit=limit)
    if as_json:
        print_json(found.data)
        return
    if found.items:
        print_table(["AT (UTC)", "EVENT", "RUN", "OUTCOME"], list(map(_row, found.items)))
    lines = [] if found.items else [f"No event of {task} is on record."]
    lines += [f"Its webhook: POST {found.webhook_url}"] if found.webhook_url else []
    for line in [*lines, *found.awaited, *(f"In the way: {each}" for each in found.problems)]:
        note(line, sys.stdout)


def _row(event: TaskEvent) -> list[object]:
    times = f" ({event.count:,} times)" if event.count > 1 else ""
    outcome = f"{event.outcome}: {event.reason}" if event.reason else event.state
    return [event.at, event.summary + times, event.run, outcome]
