"""What the commands that call the REST API have in common."""

from typing import Annotated

import typer

from tickwork.client import Client

# Long enough for a web node to restart, and short enough to sit through when it is down.
RETRY_FOR = 10

ProjectOption = Annotated[
    str, typer.Option("--project", metavar="NAME", help="The project to work in.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]


def connect(project: str = "default") -> Client:
    return Client(project=project, retry_for=RETRY_FOR)
