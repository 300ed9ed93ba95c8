"""`tickwork nodes`."""

from typing import Annotated

import typer

from tickwork.cli.completion import node_names
from tickwork.cli.connection import JsonOption, ProjectOption, connect
from tickwork.cli.errors import BadInput
from tickwork.cli.names import find
from tickwork.cli.questions import YesOption, confirm
from tickwork.cli.remote import join_tokens
from tickwork.cli.remote.groups import listing
from tickwork.cli.results import show_change, show_list
from tickwork.cli.terminal import note
from tickwork.client import Hold, Node

app = typer.Typer(help="Add, list, drain and move nodes, or hold them all.")
app.add_typer(join_tokens.app)

NodeArgument = Annotated[
    str, typer.Argument(metavar="NODE", help="A node's name.", autocompletion=node_names)
]


@listing(app)
def list_nodes(as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """List the nodes."""
    client = connect(project)
    nodes = sorted(client.nodes(), key=lambda node: node.name)
    headings = ["NODE", "STATE", "SLOTS", "GROUPS", "USERS", "HEARD (UTC)", "HOST"]
    headings += ["KIND", "VERSION"]
    none = "No node has joined. Add one with `tickwork nodes join-token --group default`."
    show_list(nodes, as_json, headings, _row, none)
    if not as_json and (held := client.get_hold()).held:
        note(_describe_hold(held))


@app.command()
def drain(name: NodeArgument, as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """Keep a node from starting runs. Those that it has go on."""
    _show(connect(project).drain(name), as_json)


@app.command()
def undrain(name: NodeArgument, as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """Let a drained node start runs again."""
    _show(connect(project).undrain(name), as_json)


@app.command()
def move(
    name: NodeArgument,
    groups: Annotated[
        list[str] | None,
        typer.Option("--group", metavar="GROUP", help="A group whose runs it takes; repeatable."),
    ] = None,
    reset: Annotated[
        bool, typer.Option("--reset", help="Go by its own flags, or its join token, again.")
    ] = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Choose a node's groups, whatever its flags say. Its runs go on."""
    if bool(groups) == reset:
        raise BadInput("Give either --group or --reset.")
    client = connect(project)
    node = client.move_node(name, groups) if groups else client.reset_groups(name)
    show_change(node, as_json, f"Node {node.name} takes the runs of {', '.join(node.groups)}.")


@app.command()
def dismiss(name: NodeArgument, as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """List a crashed node as stopped, when it is gone for good."""
    _show(connect(project).dismiss_crash(name), as_json)


@app.command()
def upgrade(name: NodeArgument, as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """Have an agent replace itself with the installation's release. Its runs go on."""
    node = connect(project).upgrade_node(name)
    show_change(node, as_json, f"Asked {name} to upgrade. `tickwork nodes` shows its version.")


@app.command()
def revoke(
    name: NodeArgument,
    yes: YesOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """End an agent's access at once, and withdraw the token that it joined with."""
    client = connect(project)
    find("node", name, {node.name: node for node in client.nodes()})
    confirm(f"Revoke {name}, and the join token that it used? Its runs will crash.", yes)
    node = client.revoke_node(name)
    runs = " Its runs crash when its lease has ended." if node.running else ""
    show_change(node, as_json, f"Revoked the agent {name}.{runs}")


@app.command()
def remove(
    name: NodeArgument,
    yes: YesOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Take a stopped or crashed node off the list, and free its name. Its history stays."""
    client = connect(project)
    node = find("node", name, {node.name: node for node in client.nodes()})
    confirm(f"Remove the {node.kind} {name}? Its name becomes free.", yes)
    client.remove_node(name)
    show_change(node, as_json, f"Removed the node {name}.")


@app.command()
def hold(
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Shown in the console.")
    ] = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Start no run on any node. This is `tickwork hold`, from any machine."""
    held = connect(project).hold(reason=reason)
    show_change(held, as_json, _describe_hold(held))


@app.command()
def release(as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """End a hold. This is `tickwork release`, from any machine."""
    show_change(connect(project).release(), as_json, "Released: runs may start.")


def _row(node: Node) -> list[object]:
    groups, users = ",".join(node.groups), ",".join(node.allowed_users)
    slots = f"{node.running}/{node.slots}"
    state = "revoked" if node.revoked_at else node.state
    return [
        node.name,
        state,
        slots,
        groups,
        users,
        node.beat_at,
        node.host,
        node.kind,
        node.version,
    ]


def _show(node: Node, as_json: bool) -> None:
    show_change(node, as_json, f"Node {node.name} is {node.state}, with {node.running:,} running.")


def _describe_hold(hold: Hold) -> str:
    why = f" ({hold.reason})" if hold.reason else ""
    return f"On hold by {hold.placed_by}{why}: no run starts until `tickwork nodes release`."
