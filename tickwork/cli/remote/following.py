"""Following a run until it has ended."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tickwork.cli.errors import Failure
from tickwork.cli.remote.log_printer import LogPrinter
from tickwork.cli.terminal import note, print_json
from tickwork.client import Client, LogChunk, Run
from tickwork.common.command_lines import command_line

# An upgrade or a failover should not cost the result of a long run.
LONGEST_OUTAGE = 600


def describe(run: Run) -> str:
    name = run.task or run.step
    verb = "was " if run.state in ("skipped", "missed", "stopped") else ""
    state = f"{verb if run.is_finished else 'is '}{run.state}"
    reason = f": {run.reason.rstrip('.')}" if run.reason else ""
    return f"Run {run.id}{f' of {name}' if name else ''} {state}{reason}."


@contextmanager
def long_wait(client: Client, on_interrupt: str) -> Iterator[None]:
    """Retry through an outage, and say on Ctrl-C that only the following has ended."""
    client.retry_for = LONGEST_OUTAGE
    try:
        yield
    except KeyboardInterrupt:
        note(on_interrupt)
        raise


def follow(client: Client, run: Run, attempt: int, printer: LogPrinter | None) -> Run:
    """Print the log, and on stderr why the run waits. Without a printer, print JSON lines."""
    latest, told = run, (0, "")

    def keep_up(polled: Run) -> None:
        nonlocal latest, told
        latest = polled
        if polled.is_finished or polled.reason in (None, "about to start"):
            return
        # A reason that only counts the seconds is not printed again.
        if told != (news := (len(polled.attempts), re.sub(r"\d\w*", "", polled.reason or ""))):
            told = news
            make_way()
            note(f"Run {polled.id}: {polled.reason}.")

    def make_way() -> None:
        if printer:
            printer.make_way_for_note()

    show: Callable[[LogChunk], None] = printer.print if printer else _print_json_line
    stop = command_line("stop", run.id, project=run.project)
    with long_wait(client, f"Run {run.id} goes on. To end it: {stop}"):
        try:
            for chunk in client.follow(run.id, attempt=attempt, on_poll=keep_up):
                show(chunk)
        finally:
            make_way()
    warn_of_missing_output(latest)
    return latest


def warn_of_missing_output(run: Run) -> None:
    if run.is_finished and not run.log_complete:
        note(f"Warning: some of the output of run {run.id} has not arrived from its node.")


def report_queued(client: Client, run: Run, *, wait: bool, as_json: bool) -> None:
    """With `wait`, stream the log, and fail unless the run succeeds."""
    if wait:
        note(f"Waiting for run {run.id}.")
        run = follow(client, run, 1, LogPrinter(run.id, sys.stderr if as_json else sys.stdout))
    if as_json:
        print_json(run.data)
    elif wait:
        _note_outputs(run)
    if wait and not run.has_succeeded:
        raise Failure(describe(run))
    if not as_json:
        note(describe(run), sys.stderr if wait else sys.stdout)


def _note_outputs(run: Run) -> None:
    for name, value in run.outputs.items():
        lines = value.splitlines()
        if len(lines) > 1:
            note(f"Output {name}:")
            for line in lines:
                note(f"  {line}")
        else:
            note(f"Output {name}: {value}")


def _print_json_line(chunk: LogChunk) -> None:
    print_json(chunk.data, indent=None)
