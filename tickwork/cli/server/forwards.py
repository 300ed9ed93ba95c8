"""`tickwork forwards`."""

from typing import Annotated

import typer

from tickwork.cli.connection import JsonOption
from tickwork.cli.django_site import migrated_site
from tickwork.cli.questions import YesOption, confirm, has_keyboard
from tickwork.cli.remote.groups import listing
from tickwork.cli.tables import print_table
from tickwork.cli.terminal import note, print_json_list

app = typer.Typer(help="List the projects that have left, or change where their requests go.")

ProjectArgument = Annotated[str, typer.Argument(metavar="PROJECT", help="One that has left.")]


@listing(app)
def list_forwards(as_json: JsonOption = False) -> None:
    """List the projects that have moved to another shard."""
    with migrated_site():
        from tickwork.core.models import Forward

        forwards = list(Forward.objects.order_by("project").values("project", "shard", "url"))
    if as_json:
        print_json_list(map(dict, forwards))
    elif forwards:
        print_table(["PROJECT", "SHARD", "URL"], (list(each.values()) for each in forwards))
    else:
        note("No project has left this installation.")


@app.command()
def change(
    project: ProjectArgument,
    url: Annotated[str, typer.Argument(metavar="URL", help="The new address of its shard.")],
) -> None:
    """Send a project's requests to another address of the same shard."""
    with migrated_site():
        from tickwork.core.cluster import forwarding

        forwarding.change_address(project, url)
    typer.echo(f"Requests for {project} and its runs go to {url}.")


@app.command()
def drop(project: ProjectArgument, yes: YesOption = False) -> None:
    """Stop forwarding a project and its runs, for good, and free its name."""
    if has_keyboard():  # Scripts have always run this without --yes.
        confirm(f"Stop forwarding {project} and its runs, for good?", yes)
    with migrated_site():
        from tickwork.core.cluster import forwarding

        forwarding.drop(project)
    typer.echo(f"Requests for {project} and its runs are no longer forwarded.")
