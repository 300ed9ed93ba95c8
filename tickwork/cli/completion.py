"""Names from the installation, for the shell to complete."""

import re
from collections.abc import Callable, Iterable

import typer

from tickwork.cli.django_site import migrated_site
from tickwork.cli.errors import BadInput, Failure
from tickwork.client import Client, ClientError

TIMEOUT = 2
# The shell's completion script expands what it is given, and shows it on the terminal.
_PLAIN_WORD = re.compile(r"[\w@.+-]+")

Completer = Callable[[typer.Context, str], list[str]]


def from_server(find: Callable[[Client], Iterable[object]]) -> Completer:
    """Completes with the names, or ids, that `find` gives."""

    def complete(ctx: typer.Context, incomplete: str) -> list[str]:
        return _names(ctx, incomplete, find)

    return complete


def one_of(*words: str) -> Completer:
    def complete(ctx: typer.Context, incomplete: str) -> list[str]:
        return [word for word in words if word.startswith(incomplete)]

    return complete


def task_names(ctx: typer.Context, incomplete: str) -> list[str]:
    return _names(ctx, incomplete, lambda client: (t.name for t in client.tasks(search=incomplete)))


node_names = from_server(lambda client: (node.name for node in client.nodes()))
visible_project_names = from_server(lambda client: (each.name for each in client.projects()))


def project_names(incomplete: str) -> list[str]:
    """From the database, as the commands that take them may run where no server is set."""
    try:
        with migrated_site():
            from tickwork.core.models import Project

            names = Project.objects.order_by("name").values_list("name", flat=True)
            return [name for name in names if name.startswith(incomplete)]
    except (BadInput, Failure):
        return []


def _names(ctx: typer.Context, start: str, find: Callable[[Client], Iterable[object]]) -> list[str]:
    scopes = [scope.params.get("project") for scope in (ctx, ctx.parent) if scope]
    project = next((name for name in scopes if name), None)
    try:
        with Client(project=project, timeout=TIMEOUT, retry_for=0) as client:
            names = {name for name in map(str, find(client)) if name.startswith(start)}
    except ClientError:
        return []  # A message would land in the middle of the line being typed.
    return sorted(filter(_PLAIN_WORD.fullmatch, names))
