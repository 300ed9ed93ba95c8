"""The commands, by name. Each imports Django only once it runs, so the others start quickly."""

import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from tickwork.cli import (
    administration,
    backups,
    crontab,
    definitions,
    forwards,
    moves,
    nodes,
    roles,
    runs,
    scripts,
    secrets,
    tasks,
)
from tickwork.cli.backfill import backfill
from tickwork.cli.doctor import doctor
from tickwork.cli.errors import BadInput, one_line_errors
from tickwork.cli.next_times import next_times
from tickwork.cli.up import up
from tickwork.cli.worker import worker

SERVING = "Run Tickwork"
DEFINING = "Define tasks"
OPERATING = "Work with tasks and runs"
ADMINISTERING = "Administer, on the database"

app = typer.Typer(context_settings={"help_option_names": ["-h", "--help"]})


def _add(panel: str, *commands: Callable[..., None]) -> None:
    for command in commands:
        app.command(rich_help_panel=panel)(command)


_add(SERVING, up, roles.web, roles.trigger, roles.monitor, worker)
_add(ADMINISTERING, backups.backup, backups.restore)
app.add_typer(moves.app, name="move", rich_help_panel=ADMINISTERING)

_add(DEFINING, crontab.import_crontab, definitions.apply, definitions.export)
app.command("next", rich_help_panel=DEFINING)(next_times)
app.add_typer(scripts.app, name="scripts", rich_help_panel=DEFINING)

_add(OPERATING, runs.run, runs.runs, runs.logs, runs.pause, runs.resume, runs.stop, runs.rerun)
_add(OPERATING, backfill, tasks.why)
app.add_typer(tasks.app, name="tasks", rich_help_panel=OPERATING)
app.add_typer(nodes.app, name="nodes", rich_help_panel=OPERATING)

_add(ADMINISTERING, doctor, administration.migrate, administration.admin_link)
_add(ADMINISTERING, administration.hold, administration.release)
app.add_typer(forwards.app, name="forwards", rich_help_panel=ADMINISTERING)

token = typer.Typer(help="Manage tokens for the REST API.")
token.command("create")(administration.create_token)
app.add_typer(token, name="token", rich_help_panel=ADMINISTERING)

secret = typer.Typer(help="Manage the encryption of secrets.")
secret.command()(secrets.rotate)
app.add_typer(secret, name="secrets", rich_help_panel=ADMINISTERING)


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
