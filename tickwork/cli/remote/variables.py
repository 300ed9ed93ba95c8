"""`tickwork variables`."""

import sys
from typing import Annotated

import typer

from tickwork.cli.completion import from_server
from tickwork.cli.connection import JsonOption, ProjectOption, connect
from tickwork.cli.errors import BadInput
from tickwork.cli.names import find
from tickwork.cli.questions import YesOption, confirm
from tickwork.cli.remote.groups import listing
from tickwork.cli.results import show_change, show_list
from tickwork.cli.terminal import harmless, print_json
from tickwork.client import Variable
from tickwork.common.command_lines import command_line

app = typer.Typer(help="List, set and delete the variables that every task of a project gets.")

VariableArgument = Annotated[
    str,
    typer.Argument(
        metavar="NAME",
        help="A variable's name.",
        autocompletion=from_server(lambda client: (each.name for each in client.variables())),
    ),
]


@listing(app)
def list_variables(as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """List the variables, with their values."""
    client = connect(project)
    add = command_line("variables", "set", "NAME", "VALUE", project=client.project)
    none = f"There is no variable. Add one with `{add}`."
    show_list(client.variables(), as_json, ["VARIABLE", "SET (UTC)", "BY", "VALUE"], _row, none)


def _row(variable: Variable) -> list[object]:
    return [variable.name, variable.updated_at, variable.updated_by, variable.value or '""']


@app.command()
def show(
    name: VariableArgument, as_json: JsonOption = False, project: ProjectOption = None
) -> None:
    """Print a variable's value."""
    variable = connect(project).get_variable(name)
    if as_json:
        print_json(variable.data)
    else:
        print(
            "\n".join(map(harmless, variable.value.split("\n")))
            if sys.stdout.isatty()
            else variable.value
        )


@app.command("set")
def set_variable(
    name: VariableArgument,
    value: Annotated[
        str | None, typer.Argument(metavar="[VALUE]", help="Or write NAME=VALUE.")
    ] = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Create a variable or replace its value. Every member can read it."""
    if value is None:
        name, equals, value = name.partition("=")
        if not equals:
            raise BadInput(f"Give a value too, as in `tickwork variables set {name} VALUE`.")
    client = connect(project)
    variable = client.put_variable(name, value)
    show_change(variable, as_json, f"Set the variable {name} of {client.project}.")


@app.command()
def delete(
    name: VariableArgument,
    yes: YesOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Delete a variable. Attempts that start from now on lack it."""
    client = connect(project)
    variable = find("variable", name, {each.name: each for each in client.variables()})
    confirm(f"Delete the variable {name} of {client.project}? Tasks may still use it.", yes)
    client.delete_variable(name)
    show_change(variable, as_json, f"Deleted the variable {name}.")
