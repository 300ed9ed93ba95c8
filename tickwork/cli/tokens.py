"""`tickwork token`. A project's tokens go through the API, and superusers' through the database."""

import sys
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from tickwork.cli.completion import from_server, task_names
from tickwork.cli.connection import JsonOption, ProjectOption, connect
from tickwork.cli.django_site import migrated_site, operator
from tickwork.cli.errors import BadInput
from tickwork.cli.names import find
from tickwork.cli.questions import YesOption, confirm
from tickwork.cli.remote.groups import listing
from tickwork.cli.remote.members import ROLE
from tickwork.cli.results import show_change, show_list
from tickwork.cli.terminal import note, print_json
from tickwork.client import NewToken, Token
from tickwork.common.command_lines import command_line
from tickwork.schedules import parse_duration

if TYPE_CHECKING:
    from tickwork.core import models

app = typer.Typer(help="List, create and revoke tokens for the REST API.")

Superuser = Annotated[
    bool,
    typer.Option("--superuser", help="Of the kind that may do anything. Works on the database."),
]
_project_tokens = from_server(lambda client: (each.name for each in client.tokens()))


def _token_names(ctx: typer.Context, incomplete: str) -> list[str]:
    return [] if ctx.params.get("superuser") else _project_tokens(ctx, incomplete)


@listing(app)
def list_tokens(
    superuser: Superuser = False, as_json: JsonOption = False, project: ProjectOption = None
) -> None:
    """List a project's tokens, or the superusers'."""
    _refuse_for_superuser(superuser, project=project)
    if superuser:
        tokens = list(_of_superusers())
        create = command_line("token", "create", "NAME", "--superuser", project=None)
    else:
        client = connect(project)
        tokens = list(client.tokens())
        create = command_line("token", "create", "NAME", "--role", "ROLE", project=client.project)
    headings = ["ID", "TOKEN", "ROLE", "TASKS", "EXPIRES (UTC)", "USED (UTC)", "BY"]
    none = f"There is no token. Make one with `{create}`."
    show_list(
        sorted(tokens, key=lambda token: (token.name, token.id)), as_json, headings, _row, none
    )


@app.command()
def create(
    name: Annotated[str, typer.Argument(metavar="NAME", help="What the token is for.")],
    role: Annotated[str | None, ROLE] = None,
    tasks: Annotated[
        list[str] | None,
        typer.Option(
            "--task",
            metavar="TASK",
            help="It reaches only this task and its runs; repeatable.",
            autocompletion=task_names,
        ),
    ] = None,
    expires_in: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Such as 90d. By default, never.")
    ] = None,
    superuser: Superuser = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Create a token and print it. It cannot be shown again."""
    _refuse_for_superuser(superuser, role=role, task=tasks, project=project)
    end = None if expires_in is None else _after(expires_in)
    if superuser:
        made = _create_for_superuser(name, end)
    elif role is None:
        raise BadInput(
            "Add --role for a project's token, or --superuser for one that may do anything."
        )
    else:
        made = connect(project).create_token(name, role, tasks=tasks, expires_at=end)
    if as_json:
        print_json(made.data)
    else:
        note(made.token, sys.stdout)


@app.command()
def revoke(
    name: Annotated[
        str, typer.Argument(metavar="TOKEN", help="Its name or id.", autocompletion=_token_names)
    ],
    superuser: Superuser = False,
    yes: YesOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Revoke a token. It is refused from its next request on."""
    _refuse_for_superuser(superuser, project=project)
    client = None if superuser else connect(project)
    token = _choose(name, client.tokens() if client else _of_superusers())
    which = f"the {token.role} token {token.name} (id {token.id})"
    place = f" of {client.project}" if client else ""
    confirm(f"Revoke {which}{place}? Whatever uses it stops working.", yes)
    if client:
        client.revoke_token(token.id)
    else:
        _revoke_of_superuser(token)
    show_change(token, as_json, f"Revoked {which}.")


def _refuse_for_superuser(superuser: bool, **options: object) -> None:
    for option, value in options.items():
        if superuser and value is not None:
            raise BadInput(
                f"--{option} does not go with --superuser: such a token may do anything."
            )


def _after(duration: str) -> datetime:
    try:
        seconds = parse_duration(duration)
    except ValueError as error:
        raise BadInput(f"--expires-in: {error}.") from None
    if seconds < 1:
        raise BadInput("--expires-in: use at least one second.")
    return datetime.now(UTC) + timedelta(seconds=seconds)


def _choose(name: str, among: Iterable[Token]) -> Token:
    by_id = {str(token.id): token for token in among}
    named = [token for token in by_id.values() if token.name == name]
    if name not in by_id and len(named) > 1:
        ids = ", ".join(str(token.id) for token in named)
        raise BadInput(f"{len(named)} tokens are named {name}. Give one of their ids: {ids}.")
    return find("token", name, {token.name: token for token in named} | by_id)


def _row(token: Token) -> list[object]:
    tasks = "*" if token.tasks is None else token.tasks
    times = token.expires_at, token.last_used_at
    return [token.id, token.name, token.role, tasks, *times, token.created_by]


def _of_superusers() -> list[Token]:
    with migrated_site():
        from tickwork.core.accounts import tokens

        return [Token.of(_as_in_the_api(row)) for row in tokens.of(None)]


def _create_for_superuser(name: str, end: datetime | None) -> NewToken:
    with migrated_site():
        from tickwork.common.digests import digest
        from tickwork.core.accounts import tokens

        secret = tokens.create_for_superuser(name, by=operator(), expires_at=end)
        row = tokens.of(None).get(digest=digest(secret))
        return NewToken.of(_as_in_the_api(row) | {"token": secret})


def _revoke_of_superuser(token: Token) -> None:
    with migrated_site():
        from tickwork.core.accounts import tokens

        tokens.revoke(None, token.id)


def _as_in_the_api(row: "models.Token") -> dict[str, object]:
    from pydantic_core import to_jsonable_python

    fields = ("id", "name", "created_by", "created_at", "expires_at", "last_used_at")
    stored = {field: to_jsonable_python(getattr(row, field)) for field in fields}
    return stored | {"role": "superuser", "tasks": None}
