"""The commands, by name. Each imports Django only once it runs, so the others start quickly."""

import sys
from typing import Annotated

import typer

from tickwork.cli import administration, crontab, definitions, roles, secrets
from tickwork.cli.errors import BadInput, one_line_errors
from tickwork.cli.next_times import next_times
from tickwork.cli.up import up

app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})
app.command()(up)
app.command("next")(next_times)
app.command()(crontab.import_crontab)
app.command()(definitions.apply)
app.command()(definitions.export)
app.command()(administration.migrate)
app.command()(roles.web)
app.command()(roles.trigger)
app.command()(roles.monitor)
app.command()(administration.admin_link)
app.command()(administration.hold)
app.command()(administration.release)

token = typer.Typer(help="Manage tokens for the REST API.")
token.command("create")(administration.create_token)
app.add_typer(token, name="token")

secret = typer.Typer(help="Manage the encryption of secrets.")
secret.command()(secrets.rotate)
app.add_typer(secret, name="secrets")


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
    with one_line_errors():
        try:
            sys.exit(app(sys.argv[1:] or ["--help"], prog_name="tickwork", standalone_mode=False))
        except typer.TyperException as error:
            raise BadInput(error.format_message()) from error
