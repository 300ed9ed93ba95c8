"""`tickwork members`."""

from typing import Annotated

import typer

from tickwork.cli.completion import from_server, one_of
from tickwork.cli.connection import JsonOption, ProjectOption, connect
from tickwork.cli.names import find
from tickwork.cli.questions import YesOption, confirm
from tickwork.cli.remote.groups import listing
from tickwork.cli.results import show_change, show_list
from tickwork.client import Client, Member
from tickwork.common.command_lines import command_line

ROLES = ("viewer", "operator", "editor", "admin")
ROLE = typer.Option(
    "--role", metavar="ROLE", help=f"One of {', '.join(ROLES)}.", autocompletion=one_of(*ROLES)
)

app = typer.Typer(help="List, add, edit and remove a project's members.")

MemberArgument = Annotated[
    str,
    typer.Argument(
        metavar="USER",
        help="A member's user name.",
        autocompletion=from_server(lambda client: (each.user for each in client.members())),
    ),
]


@listing(app)
def list_members(as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """List the members."""
    client = connect(project)
    members = sorted(client.members(), key=lambda member: member.user)
    add = command_line("members", "add", project=client.project)
    none = f"There is no member. Invite one in the console, or use `{add}`."
    show_list(members, as_json, ["USER", "ROLE", "ACCOUNT", "ROLE FROM"], _row, none)


@app.command()
def add(
    user: Annotated[str, typer.Argument(metavar="USER", help="An existing user's name.")],
    role: Annotated[str, ROLE],
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Add a user who has an account. It takes a superuser; an admin invites in the console."""
    client = connect(project)
    member = client.add_member(user, role)
    show_change(member, as_json, f"Added {member.user} to {client.project} as {member.role}.")


@app.command()
def edit(
    user: MemberArgument,
    role: Annotated[str, ROLE],
    revoke_tokens: Annotated[
        bool,
        typer.Option("--revoke-tokens", help="Revoke those that they made with a higher role."),
    ] = False,
    yes: YesOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Change a member's role."""
    client = connect(project)
    before = _find(client, user)
    if revoke_tokens:
        confirm(f"Revoke the tokens above {role} that {user} made in {client.project}?", yes)
    member = client.put_member(user, role, revoke_tokens=revoke_tokens)
    told = f"The role of {user} in {client.project} was {before.role}, and is {member.role}."
    show_change(member, as_json, told)


@app.command()
def remove(
    user: MemberArgument,
    revoke_tokens: Annotated[
        bool, typer.Option("--revoke-tokens", help="Also revoke the tokens that they made.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="As a superuser, remove even the last admin.")
    ] = False,
    yes: YesOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Remove a member. Their account stays."""
    client = connect(project)
    member = _find(client, user)
    fate = "are revoked" if revoke_tokens else "keep working, unless you give --revoke-tokens"
    confirm(
        f"Remove {user} ({member.role}) from {client.project}? Tokens that they made {fate}.", yes
    )
    client.remove_member(user, revoke_tokens=revoke_tokens, force=force)
    show_change(member, as_json, f"Removed {user} from {client.project}.")


def _find(client: Client, user: str) -> Member:
    return find("member", user, {member.user: member for member in client.members()})


def _row(member: Member) -> list[object]:
    account = "active" if member.active else "deactivated"
    return [member.user, member.role, account, "single sign-on" if member.from_groups else None]
