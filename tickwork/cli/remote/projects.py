"""`tickwork projects`."""

import json
import re
from collections.abc import Mapping
from typing import Annotated, Any

import typer

from tickwork.cli.completion import one_of, visible_project_names
from tickwork.cli.connection import JsonOption, connect
from tickwork.cli.errors import BadInput
from tickwork.cli.names import read_pairs
from tickwork.cli.questions import YesOption, confirm
from tickwork.cli.remote.edits import require_change, require_new, with_cleared
from tickwork.cli.remote.groups import listing
from tickwork.cli.results import show_change, show_list, show_one
from tickwork.client import Project
from tickwork.client.base import given
from tickwork.schedules import format_duration

ANY = "*"
_EMPTY: dict[str, Any] = {"groups": [], "users": [], "os_user": None}

app = typer.Typer(help="List, create, edit and delete projects.")

ProjectArgument = Annotated[
    str,
    typer.Argument(metavar="NAME", help="A project's name.", autocompletion=visible_project_names),
]
Groups = Annotated[
    list[str] | None,
    typer.Option("--group", metavar="GROUP", help="A node group to grant, or '*'; repeatable."),
]
Users = Annotated[
    list[str] | None,
    typer.Option(
        "--user", metavar="USER", help="An OS user that tasks may name, or '*'; repeatable."
    ),
]
OsUser = Annotated[
    str | None, typer.Option(metavar="USER", help="Who executes a run that names no user.")
]
Weight = Annotated[int | None, typer.Option(metavar="N", help="Its share of scarce slots.")]
Quotas = Annotated[
    list[str] | None,
    typer.Option(
        "--quota", metavar="NAME=VALUE", help="As in running=10, memory=8GiB or cpus=none."
    ),
]
Retention = Annotated[
    list[str] | None,
    typer.Option("--retention", metavar="NAME=VALUE", help="As in run_age=30d or log_bytes=none."),
]


@listing(app)
def list_projects(as_json: JsonOption = False) -> None:
    """List the projects in which you have a role."""
    projects = sorted(connect().projects(), key=lambda project: project.name)
    headings = ["PROJECT", "ROLE", "OS-USER", "WEIGHT", "GROUPS", "USERS"]
    show_list(projects, as_json, headings, _row, "There is no project.")


@app.command()
def show(name: ProjectArgument, as_json: JsonOption = False) -> None:
    """Show a project's grants, quotas and retention."""
    project = connect().get_project(name)
    labels = ["Project", "Your role", "OS user", "Weight", "Groups", "Users"]
    limits = {"Quotas": _limits(project.quotas), "Retention": _limits(project.retention)}
    show_one(project, as_json, dict(zip(labels, _row(project), strict=True)) | limits)


@app.command()
def create(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The new project's name.")],
    groups: Groups = None,
    users: Users = None,
    os_user: OsUser = None,
    weight: Weight = None,
    quotas: Quotas = None,
    retention: Retention = None,
    as_json: JsonOption = False,
) -> None:
    """Create a project."""
    fields, client = _fields(groups, users, os_user, weight, quotas, retention), connect()
    require_new("project", name, client.get_project)
    show_change(client.put_project(name, **fields), as_json, f"Created the project {name}.")


@app.command()
def edit(
    name: ProjectArgument,
    groups: Groups = None,
    users: Users = None,
    os_user: OsUser = None,
    weight: Weight = None,
    quotas: Quotas = None,
    retention: Retention = None,
    clear: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD", help=f"One of {', '.join(_EMPTY)}.", autocompletion=one_of(*_EMPTY)
        ),
    ] = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Change what is given, and keep the rest. --group and --user replace the whole list."""
    fields = with_cleared(_fields(groups, users, os_user, weight, quotas, retention), clear, _EMPTY)
    require_change(fields)
    client = connect()
    client.get_project(name)  # Or a mistyped name would make a project.
    if retention:
        confirm(f"Change the retention of {name}? History beyond the new limits is deleted.", yes)
    show_change(client.put_project(name, **fields), as_json, f"Saved the project {name}.")


@app.command()
def delete(name: ProjectArgument, yes: YesOption = False, as_json: JsonOption = False) -> None:
    """Delete a project that has never had a task, a run or a script."""
    client = connect()
    project = client.get_project(name)
    confirm(f"Delete the project {name}, with all that belongs to it?", yes)
    client.delete_project(name)
    show_change(project, as_json, f"Deleted the project {name}.")


def amount(name: str, number: float) -> str:
    """A quota or a limit of retention, in its unit."""
    if name in ("memory", "stored") or name.endswith("_bytes"):
        from tickwork.spec.values import format_size  # It loads pydantic, which is slow.

        return format_size(int(number))
    return format_duration(number) if name.endswith("_age") else str(number).removesuffix(".0")


def _fields(
    groups: list[str] | None,
    users: list[str] | None,
    os_user: str | None,
    weight: int | None,
    quotas: list[str] | None,
    retention: list[str] | None,
) -> dict[str, Any]:
    fields = given(os_user=os_user, weight=weight)
    for field, option, names in (("groups", "--group", groups), ("users", "--user", users)):
        if names and ANY in names and len(names) > 1:
            raise BadInput(f"{option} '*' grants any, so it goes with no other {option}.")
        if names:
            fields[field] = None if ANY in names else names
    for field, option, pairs in (
        ("quotas", "--quota", quotas),
        ("retention", "--retention", retention),
    ):
        if pairs:
            fields[field] = {name: _limit(text) for name, text in read_pairs(option, pairs).items()}
    return fields


def _limit(text: str) -> object:
    if text == "none":
        return None
    return json.loads(text) if re.fullmatch(r"(0|[1-9][0-9]{0,19})(\.[0-9]+)?", text) else text


def _limits(limits: Mapping[str, float | None]) -> str:
    return " ".join(f"{name}={amount(name, n)}" for name, n in limits.items() if n is not None)


def _row(project: Project) -> list[object]:
    groups, users = (ANY if names is None else names for names in (project.groups, project.users))
    return [project.name, project.role, project.os_user, project.weight, groups, users]
