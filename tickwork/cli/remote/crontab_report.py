"""An import's report, for a terminal."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout

from tickwork.cli.terminal import note
from tickwork.common.words import count_of
from tickwork.core.importing.crontabs import users
from tickwork.core.importing.crontabs.order import CrontabFile, CrontabImport
from tickwork.core.importing.crontabs.report import (
    ImportedJob,
    ImportReport,
    Instruction,
    WrappedCrontab,
)
from tickwork.schedules import load_zone


@contextmanager
def sparing_the_crontab(files: Sequence[CrontabFile]) -> Iterator[None]:
    """After a failure, print it as it was. Given nothing, a `| crontab -` would empty it."""
    try:
        yield
    except BaseException:
        if not sys.stdout.isatty():
            _print_crontabs(files)
        raise


def show(report: ImportReport, submission: CrontabImport) -> None:
    if not submission.watch:
        _show_report(report, submission)
        return
    with redirect_stdout(sys.stderr):
        _show_report(report, submission)
    if report.crontabs or not sys.stdout.isatty():
        _print_crontabs(report.crontabs or submission.files)


def _print_crontabs(files: Sequence[CrontabFile | WrappedCrontab]) -> None:
    for file in files:
        heading = f"# ==> {file.path} <==\n" if files[1:] else ""
        sys.stdout.buffer.write((heading + file.text).encode())
    sys.stdout.flush()


def _show_report(report: ImportReport, submission: CrontabImport) -> None:
    for job in report.jobs:
        _show_job(job, report)
    for warning in report.general_warnings():
        _say(f"Warning: {warning}")
    for error in report.errors:
        note(f"Error: {error}")
    if report.errors or report.general_warnings():
        _say()
    left_out = f" {count_of(len(report.errors), 'line')} cannot be imported." * bool(report.errors)
    outcomes = f": {report.summary}" * bool(report.summary)
    if submission.dry_run:
        _say(f"Found {count_of(len(report.jobs), 'job')}{outcomes}.{left_out} Nothing was saved.")
        if report.allow_users:
            flags = users.flags(report.allow_users)
            _say(f"Unless the node runs as the jobs' user, start it as root with {flags}.")
        if report.jobs:
            add_node = "" if submission.place else " and add --node NAME"
            _say(f"To import, leave out --dry-run{add_node}.")
    else:
        _say(f"Imported {count_of(len(report.jobs), 'job')}{outcomes}.{left_out}")
        _show_steps("Next:" if submission.watch else "To switch over:", report.switch_over)
        _show_steps("To go back:", report.go_back)


def _show_job(job: ImportedJob, report: ImportReport) -> None:
    place = ", ".join(filter(None, [job.file, f"line {job.line}", f"as {job.user}", job.outcome]))
    _say(f"{job.name}  ({place})")
    _say(f"  {job.command}")
    _say(f"  {job.schedule}" + f" ({job.timezone})" * bool(job.next_times))
    if times := [time.astimezone(load_zone(job.timezone)) for time in job.next_times]:
        _say("  Next: " + ", ".join(f"{time:%a %Y-%m-%d %H:%M}" for time in times))
    for warning in report.warnings_on(job):
        _say(f"  Warning: {warning.message}")
    _say()


def _show_steps(title: str, steps: list[Instruction]) -> None:
    if steps:
        _say()
        _say(title)
    for number, step in enumerate(steps, 1):
        _say(f"  {number}. {step.text}")
        for command in step.commands:
            _say(f"       {command}")


def _say(line: str = "") -> None:
    note(line, sys.stdout)
