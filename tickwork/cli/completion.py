"""Names from the installation, for the shell to complete."""

from collections.abc import Callable, Iterable

import typer

from tickwork.cli.django_site import migrated_site
from tickwork.cli.errors import BadInput, Failure
from tickwork.client import Client, ClientError, Node, Task

TIMEOUT = 2


def task_names(ctx: typer.Context, incomplete: str) -> list[str]:
    return _names(ctx, incomplete, lambda client: client.tasks(search=incomplete))


def node_names(ctx: typer.Context, incomplete: str) -> list[str]:
    return _names(ctx, incomplete, Client.nodes)


def project_names(incomplete: str) -> list[str]:
    """From the database, as the commands that take them may run where no server is set."""
    try:
        with migrated_site():
            from tickwork.core.models import Project

            names = Project.objects.order_by("name").values_list("name", flat=True)
            return [name for name in names if name.startswith(incomplete)]
    except (BadInput, Failure):
        return []


def _names(
    ctx: typer.Context, start: str, find: Callable[[Client], Iterable[Task | Node]]
) -> list[str]:
    scopes = [scope.params.get("project") for scope in (ctx, ctx.parent) if scope]
    project = next((name for name in scopes if name), None)
    try:
        with Client(project=project, timeout=TIMEOUT, retry_for=0) as client:
            return sorted(each.name for each in find(client) if each.name.startswith(start))
    except ClientError:
        return []  # A message would land in the middle of the line being typed.
