"""`tickwork backfill`."""

import sys
from typing import Annotated

import typer

from tickwork.cli.connection import JsonOption, ProjectOption, connect
from tickwork.cli.errors import Failure
from tickwork.cli.progress import progress_bar
from tickwork.cli.remote.following import describe, long_wait
from tickwork.cli.remote.run_options import (
    KeyOption,
    ParamsOption,
    PriorityOption,
    TaskArgument,
    read_params,
)
from tickwork.cli.tables import in_utc
from tickwork.cli.terminal import note, print_json
from tickwork.client import BackfillPreview, Client
from tickwork.common.command_lines import command_line


def backfill(
    task: TaskArgument,
    start: Annotated[str, typer.Option(metavar="ISO", help="Included; read in the task's zone.")],
    end: Annotated[str, typer.Option(metavar="ISO", help="Included; a date alone is its 00:00.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count the due times.")] = False,
    wait: Annotated[
        bool, typer.Option("--wait", help="Show progress, and exit 1 unless every run succeeds.")
    ] = False,
    params: ParamsOption = None,
    priority: PriorityOption = None,
    key: KeyOption = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Run a task for each of its due times in a past range."""
    client, values = connect(project), read_params(params)
    if dry_run:
        preview = client.preview_backfill(task, start, end)
        if as_json:
            print_json(preview.data)
        else:
            print(_in_words(preview))
        _warn(preview.data.get("warning"))
        return
    queued = client.backfill(task, start, end, params=values, priority=priority, key=key)
    if not as_json:
        excluded = f"; calendars exclude {queued.excluded:,}" if queued.excluded else ""
        note(f"Queued {len(queued.runs):,} of {queued.count:,} due times{excluded}.", sys.stdout)
    _warn(queued.data.get("warning"))
    unsuccessful = _wait_for(client, task, queued.runs) if wait else []
    if as_json:
        print_json(queued.data | ({"unsuccessful": unsuccessful} if wait else {}))
    if unsuccessful:
        raise Failure(f"{len(unsuccessful):,} of {len(queued.runs):,} runs did not succeed.")
    if wait:
        note("Every run succeeded.")


def _warn(warning: str | None) -> None:
    if warning:
        note(f"Warning: {warning}")


def _wait_for(client: Client, task: str, run_ids: list[int]) -> list[int]:
    """Return the runs that did not succeed. They start in this order, so one is polled at once."""
    unsuccessful = []
    listing = command_line("runs", "--task", task, project=client.project)
    goes_on = f"The backfill goes on. See it with: {listing}"
    with long_wait(client, goes_on), progress_bar(task, in_bytes=False) as report:
        report(0, len(run_ids))
        for done, run_id in enumerate(run_ids, 1):
            run = client.wait(run_id)
            report(done, len(run_ids))
            if not run.has_succeeded:
                unsuccessful.append(run_id)
            if not (run.has_succeeded and sys.stderr.isatty()):
                note(f"{done}/{len(run_ids)}, due {in_utc(run.due_at)} UTC: {describe(run)}")
    return unsuccessful


def _in_words(preview: BackfillPreview) -> str:
    if not (preview.first and preview.last):
        return "The task has no due time in this range."
    due = (
        f"Due times from {in_utc(preview.first)} to {in_utc(preview.last)} UTC: {preview.count:,}."
    )
    if preview.excluded is None:
        return f"{due} One backfill takes at most {preview.limit:,}."
    return f"{due} Calendars exclude {preview.excluded:,}." if preview.excluded else due
