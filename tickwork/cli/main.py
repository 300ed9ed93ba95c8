"""The commands, by name. Each imports Django only once it runs, so the others start quickly."""

import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from tickwork.cli import run_details, secrets, tokens
from tickwork.cli.errors import BadInput, one_line_errors
from tickwork.cli.next_times import next_times
from tickwork.cli.remote import (
    alerts,
    applies,
    artifacts,
    bundles,
    calendars,
    channels,
    crontab,
    definitions,
    locks,
    members,
    nodes,
    projects,
    reports,
    run_actions,
    runs,
    scripts,
    tasks,
    variables,
)
from tickwork.cli.remote.backfill import backfill
from tickwork.cli.remote.groups import listing
from tickwork.cli.server import administration, backups, forwards, moves, roles, storage
from tickwork.cli.server.doctor import doctor
from tickwork.cli.server.reset_link import reset_link
from tickwork.cli.server.up import up
from tickwork.cli.server.worker import worker

SERVING = "Run Tickwork"
DEFINING = "Define tasks"
OPERATING = "Work with tasks and runs"
WATCHING = "See what has happened"
MANAGING = "Manage projects and access"
ADMINISTERING = "Administer, on the database"

app = typer.Typer(context_settings={"help_option_names": ["-h", "--help"]})


def _add(panel: str, *commands: Callable[..., None]) -> None:
    for command in commands:
        app.command(rich_help_panel=panel)(command)


def _add_groups(panel: str, **groups: typer.Typer) -> None:
    for name, group in groups.items():
        app.add_typer(group, name=name, rich_help_panel=panel)


_add(SERVING, up, roles.web, roles.trigger, roles.monitor, worker)
_add(ADMINISTERING, backups.backup, backups.restore)
_add_groups(ADMINISTERING, move=moves.app, storage=storage.app)

_add(DEFINING, crontab.import_crontab, definitions.apply, definitions.export)
app.command("next", rich_help_panel=DEFINING)(next_times)
_add_groups(DEFINING, applies=applies.app, scripts=scripts.app, bundles=bundles.app)
_add_groups(DEFINING, secrets=secrets.app, variables=variables.app)
_add_groups(DEFINING, calendars=calendars.app, locks=locks.app)

run_group = typer.Typer(help="List runs, newest first, show one, or stop and rerun many.")
listing(run_group)(runs.runs)
run_group.command()(run_details.show)
run_group.command()(run_actions.stop)
run_group.command()(run_actions.rerun)

_add(OPERATING, runs.run, runs.logs, runs.pause, runs.resume, runs.stop, runs.rerun)
_add(OPERATING, run_actions.submit, run_actions.withdraw, backfill, tasks.why)
_add(OPERATING, run_actions.approve, run_actions.reject)
_add_groups(OPERATING, runs=run_group, artifacts=artifacts.app, tasks=tasks.app, nodes=nodes.app)

_add(WATCHING, reports.search_logs, reports.statistics, reports.audit, reports.events)
_add(WATCHING, reports.usage, reports.quotas)
_add_groups(WATCHING, alerts=alerts.app, channels=channels.app)

_add_groups(MANAGING, projects=projects.app, members=members.app, token=tokens.app)

_add(ADMINISTERING, doctor, administration.migrate, administration.admin_link, reset_link)
_add(ADMINISTERING, administration.hold, administration.release)
_add_groups(ADMINISTERING, forwards=forwards.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"tickwork {version('tickwork')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, help="Print the version and exit."),
    ] = False,
) -> None:
    """A scheduler that replaces the crontabs of a fleet. Start with `tickwork up`."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For an accent in an ASCII locale.
    with one_line_errors():
        try:
            sys.exit(app(sys.argv[1:] or ["--help"], prog_name="tickwork", standalone_mode=False))
        except typer.TyperException as error:
            raise BadInput(error.format_message()) from error
