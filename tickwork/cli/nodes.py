"""`tickwork nodes`."""

import sys
from typing import Annotated

import typer

from tickwork.cli.completion import node_names
from tickwork.cli.connection import JsonOption, ProjectOption, connect, hand_down
from tickwork.cli.tables import print_table
from tickwork.cli.terminal import note, print_json, print_json_list
from tickwork.client import Node

app = typer.Typer()

NodeArgument = Annotated[
    str, typer.Argument(metavar="NODE", help="A node's name.", autocompletion=node_names)
]


@app.callback(invoke_without_command=True)
def list_nodes(
    ctx: typer.Context, as_json: JsonOption = False, project: ProjectOption = None
) -> None:
    """List the nodes, or drain and undrain one."""
    if hand_down(ctx, as_json=as_json, project=project):
        return
    nodes = sorted(connect(project).nodes(), key=lambda node: node.name)
    if as_json:
        print_json_list(node.data for node in nodes)
    elif nodes:
        headings = ["NODE", "STATE", "SLOTS", "GROUPS", "USERS", "HEARD (UTC)", "HOST"]
        print_table(headings, map(_row, nodes))
    else:
        note("No node has joined. Start one with `tickwork trigger`.")


@app.command()
def drain(name: NodeArgument, as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """Keep a node from starting runs. Those that it has go on."""
    _show(connect(project).drain(name), as_json)


@app.command()
def undrain(name: NodeArgument, as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """Let a drained node start runs again."""
    _show(connect(project).undrain(name), as_json)


def _row(node: Node) -> list[object]:
    groups, users = ",".join(node.groups), ",".join(node.allowed_users)
    slots = f"{node.running}/{node.slots}"
    return [node.name, node.state, slots, groups, users, node.beat_at, node.host]


def _show(node: Node, as_json: bool) -> None:
    if as_json:
        print_json(node.data)
    else:
        note(f"Node {node.name} is {node.state}, with {node.running:,} running.", sys.stdout)
