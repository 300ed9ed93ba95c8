"""The commands of `tickwork tasks` that are for watched jobs."""

from typing import Annotated

import typer

from tickwork.cli.connection import JsonOption, ProjectOption, connect
from tickwork.cli.questions import YesOption, confirm
from tickwork.cli.remote.run_options import TaskArgument
from tickwork.cli.results import show_change


def take_over(
    name: TaskArgument,
    command: Annotated[
        str | None, typer.Option(metavar="LINE", help="What to run. By default, as imported.")
    ] = None,
    node: Annotated[str | None, typer.Option(metavar="NAME", help="Run it on this node.")] = None,
    group: Annotated[
        str | None, typer.Option(metavar="NAME", help="Instead, on any node of this group.")
    ] = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Let Tickwork run a watched job from its next due time on. It keeps its history."""
    done = connect(project).take_over(name, command=command, node=node, group=group)
    when = "once you resume it" if done.task.paused else "from now on"
    show_change(done, as_json, f"Tickwork runs {name} {when}. {done.next_step}")


def replace_ping_url(
    name: TaskArgument,
    yes: YesOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Give a watched job a new ping URL. The old one stops working at once."""
    client = connect(project)
    client.get_task(name)
    confirm(f"Replace the ping URL of {name}? It is missed until it has the new one.", yes)
    task = client.replace_ping_url(name)
    show_change(task, as_json, f"{name} now has the ping URL {task.ping_url}")
