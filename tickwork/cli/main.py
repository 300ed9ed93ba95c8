"""The commands, by name. Only the one that is asked for is loaded, and Django only once it runs."""

import io
import os
import signal
import sys
from functools import cache
from pkgutil import resolve_name
from typing import Annotated

import typer

from tickwork.cli.errors import BadInput, one_line_errors
from tickwork.common import loading

# By the heading of the help. Each is a function, or a group's `Typer`, in `tickwork.cli`.
COMMANDS = {
    "Run Tickwork": {
        "up": "server.up:up",
        "web": "server.roles:web",
        "trigger": "server.roles:trigger",
        "monitor": "server.roles:monitor",
        "worker": "server.worker:worker",
    },
    "Administer, on the database": {
        "backup": "server.backups:backup",
        "restore": "server.backups:restore",
        "doctor": "server.doctor:doctor",
        "migrate": "server.administration:migrate",
        "admin-link": "server.administration:admin_link",
        "reset-link": "server.reset_link:reset_link",
        "hold": "server.administration:hold",
        "release": "server.administration:release",
        "move": "server.moves:app",
        "storage": "server.storage:app",
        "forwards": "server.forwards:app",
    },
    "Define tasks": {
        "import-crontab": "remote.crontab:import_crontab",
        "apply": "remote.definitions:apply",
        "export": "remote.definitions:export",
        "next": "next_times:next_times",
        "applies": "remote.applies:app",
        "scripts": "remote.scripts:app",
        "bundles": "remote.bundles:app",
        "secrets": "secrets:app",
        "variables": "remote.variables:app",
        "calendars": "remote.calendars:app",
        "locks": "remote.locks:app",
    },
    "Work with tasks and runs": {
        "run": "remote.runs:run",
        "logs": "remote.runs:logs",
        "pause": "remote.runs:pause",
        "resume": "remote.runs:resume",
        "stop": "remote.runs:stop",
        "rerun": "remote.runs:rerun",
        "submit": "remote.run_actions:submit",
        "withdraw": "remote.run_actions:withdraw",
        "backfill": "remote.backfill:backfill",
        "why": "remote.tasks:why",
        "approve": "remote.run_actions:approve",
        "reject": "remote.run_actions:reject",
        "runs": "remote.run_group:app",
        "artifacts": "remote.artifacts:app",
        "tasks": "remote.tasks:app",
        "nodes": "remote.nodes:app",
    },
    "See what has happened": {
        "search-logs": "remote.reports:search_logs",
        "statistics": "remote.reports:statistics",
        "audit": "remote.reports:audit",
        "events": "remote.reports:events",
        "usage": "remote.reports:usage",
        "quotas": "remote.reports:quotas",
        "alerts": "remote.alerts:app",
        "channels": "remote.channels:app",
    },
    "Manage projects and access": {
        "projects": "remote.projects:app",
        "members": "remote.members:app",
        "token": "tokens:app",
    },
}


@cache
def build_app(only: str | None = None) -> typer.Typer:
    """With every command, unless `only` names one."""
    app = typer.Typer(context_settings={"help_option_names": ["-h", "--help"]})
    app.callback()(_options)
    is_known = any(only in commands for commands in COMMANDS.values())
    for panel, commands in COMMANDS.items():
        for name, place in commands.items():
            if is_known and name != only:
                continue
            with loading.for_good():
                command = resolve_name(f"tickwork.cli.{place}")
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=name, rich_help_panel=panel)
            else:
                app.command(name, rich_help_panel=panel)(command)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"tickwork {version('tickwork')}")
        raise typer.Exit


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
    if os.getpid() == 1:  # A container's first process gets only the signals that it handles.
        signal.signal(signal.SIGTERM, lambda number, _: os._exit(128 + number))
    arguments = sys.argv[1:] or ["--help"]
    with one_line_errors():
        app = build_app(only=arguments[0])
        try:
            sys.exit(app(arguments, prog_name="tickwork", standalone_mode=False))
        except typer.TyperException as error:
            raise BadInput(error.format_message()) from error
