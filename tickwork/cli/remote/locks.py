"""`tickwork locks`."""

from typing import Annotated

import typer

from tickwork.cli.completion import from_server
from tickwork.cli.connection import JsonOption, ProjectOption, connect
from tickwork.cli.errors import BadInput
from tickwork.cli.questions import YesOption, confirm
from tickwork.cli.remote.groups import listing
from tickwork.cli.remote.tasks import MOST_COUNTED
from tickwork.cli.results import show_change, show_list, show_one
from tickwork.client import Lock

app = typer.Typer(help="List locks, and set how many runs may hold each.")

LockArgument = Annotated[
    str,
    typer.Argument(
        metavar="NAME",
        help="A lock's name.",
        autocompletion=from_server(lambda client: (lock.name for lock in client.locks())),
    ),
]


@listing(app)
def list_locks(as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """List the locks that are set, named by a task, held or waited for."""
    headings = ["LOCK", "CAPACITY", "HELD", "WAITING", "TASKS"]
    none = "There is no lock. A task names one in `locks`."
    show_list(connect(project).locks(), as_json, headings, _row, none)


@app.command()
def show(name: LockArgument, as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """Show which runs hold a lock, and which are next."""
    lock = connect(project).get_lock(name)
    fields = {
        "Lock": lock.name,
        "Capacity": lock.capacity if lock.declared else f"{lock.capacity} (not set)",
        "Tasks": lock.tasks,
        "Held by runs": lock.holders,
        "Waiting": _waiting(lock),
        "Next runs": lock.first_waiting,
    }
    show_one(lock, as_json, fields)


@app.command("set")
def set_lock(
    name: LockArgument,
    capacity: Annotated[
        int, typer.Option(min=0, metavar="N", help="How many runs may hold it. With 0, all wait.")
    ],
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Set a lock's capacity. Runs that hold it keep it."""
    client = connect(project)
    lock = client.put_lock(name, capacity)
    unused = "" if lock.tasks else " No task names it."
    told = f"The lock {name} of {client.project} has the capacity {lock.capacity:,}.{unused}"
    show_change(lock, as_json, told)


@app.command()
def delete(
    name: LockArgument,
    yes: YesOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Forget a lock's capacity. For the tasks that still name it, that is 1 again."""
    client = connect(project)
    lock = client.get_lock(name)
    if not lock.declared:
        raise BadInput(f"No capacity is set for the lock {name}, so there is nothing to delete.")
    effect = f"Its capacity goes from {lock.capacity:,} to 1."
    confirm(f"Delete the lock {name} of {client.project}? {effect}", yes)
    client.delete_lock(name)
    show_change(lock, as_json, f"Deleted the lock {name}.")


def _waiting(lock: Lock) -> str:
    return f"{MOST_COUNTED}+" if lock.waiting > MOST_COUNTED else str(lock.waiting)


def _row(lock: Lock) -> list[object]:
    return [lock.name, lock.capacity, len(lock.holders), _waiting(lock), lock.tasks]
