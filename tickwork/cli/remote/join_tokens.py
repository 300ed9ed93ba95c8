"""The commands of `tickwork nodes` with which machines join as agents."""

from typing import Annotated

import typer

from tickwork.cli.connection import JsonOption, ProjectOption, connect
from tickwork.cli.errors import BadInput
from tickwork.cli.questions import YesOption, confirm
from tickwork.cli.results import show_change, show_list
from tickwork.cli.tables import in_utc
from tickwork.cli.terminal import harmless, note, print_json
from tickwork.client import JoinToken

app = typer.Typer()


@app.command("join-token")
def create(
    groups: Annotated[
        list[str],
        typer.Option("--group", metavar="GROUP", help="A group whose runs it takes; repeatable."),
    ],
    name: Annotated[
        str | None,
        typer.Option(metavar="NODE", help="The node's name. It replaces a node that has it."),
    ] = None,
    uses: Annotated[
        str, typer.Option(metavar="N", help="How many machines may join with it, or 'any'.")
    ] = "1",
    expires_in: Annotated[
        str, typer.Option(metavar="DURATION", help="How long it serves, such as 90d.")
    ] = "1h",
    ephemeral: Annotated[
        bool, typer.Option("--ephemeral", help="Remove its nodes once they are gone for an hour.")
    ] = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Print the lines with which another machine joins as an agent."""
    if uses != "any" and not (uses.isdecimal() and len(uses) < 10):
        raise BadInput(f"--uses: give a whole number or 'any', not {uses!r}.")
    count = None if uses == "any" else int(uses)
    token = connect(project).create_join_token(
        groups, uses=count, expires_in=expires_in, ephemeral=ephemeral, name=name
    )
    if as_json:
        print_json(token.data)
        return
    machines = {None: "any number of machines", 1: "one machine"}.get(count, f"{count} machines")
    note(f"Run this on {machines} with Python 3.9 or later, by {in_utc(token.expires_at)} UTC:")
    for command in token.commands:
        print(harmless(command), flush=True)
    if token.advice:
        note(token.advice)


@app.command("join-tokens")
def list_join_tokens(as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """List the join tokens that still serve."""
    headings = ["ID", "GROUPS", "NAME", "USED", "EXPIRES (UTC)", "MADE BY"]
    show_list(connect(project).join_tokens(), as_json, headings, _row, "No join token serves.")


@app.command("withdraw-token")
def withdraw(
    token_id: Annotated[int, typer.Argument(metavar="ID", help="As `join-tokens` lists it.")],
    yes: YesOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Withdraw a join token. The agents that have joined with it stay."""
    client = connect(project)
    if not (token := next((each for each in client.join_tokens() if each.id == token_id), None)):
        raise BadInput(f"There is no join token {token_id} that still serves.")
    confirm(f"Withdraw join token {token_id}, for {', '.join(token.groups)}?", yes)
    client.withdraw_join_token(token_id)
    show_change(token, as_json, f"Withdrew join token {token_id}.")


def _row(token: JoinToken) -> list[object]:
    used = f"{token.used}/{token.uses or 'any'}"
    return [token.id, token.groups, token.name, used, token.expires_at, token.created_by]
