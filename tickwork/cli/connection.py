"""What the commands that call the REST API have in common."""

from typing import Annotated

import typer

from tickwork.cli.completion import visible_project_names
from tickwork.cli.terminal import note
from tickwork.client import Client, ClientError

# Long enough for a web node to restart, and short enough to wait for when it is down.
RETRY_FOR = 10

ProjectOption = Annotated[
    str | None,
    typer.Option(
        "--project",
        metavar="NAME",
        help="The project to work in. By default TICKWORK_PROJECT, the token's own, or `default`.",
        autocompletion=visible_project_names,
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]


def connect(project: str | None = None) -> Client:
    return Client(project=project, retry_for=RETRY_FOR, on_retry=_report_retry)


def _report_retry(error: ClientError) -> None:
    note(f"{error} Trying again.")
