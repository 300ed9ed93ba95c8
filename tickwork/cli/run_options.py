"""The arguments and options of the commands that queue runs."""

from typing import Annotated

import typer

from tickwork.cli.completion import task_names
from tickwork.cli.errors import BadInput

TaskArgument = Annotated[
    str, typer.Argument(metavar="TASK", help="A task's name.", autocompletion=task_names)
]
ParamsOption = Annotated[
    list[str] | None,
    typer.Option("--param", "-p", metavar="NAME=VALUE", help="A parameter; may be repeated."),
]
PriorityOption = Annotated[
    int | None, typer.Option(min=0, max=9, metavar="N", help="Higher goes first.")
]
KeyOption = Annotated[
    str | None,
    typer.Option(
        "--idempotency-key", metavar="KEY", help="With the same key, a repeat queues nothing."
    ),
]


def read_params(pairs: list[str] | None) -> dict[str, str]:
    params: dict[str, str] = {}
    for pair in pairs or []:
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise BadInput(f"--param must be NAME=VALUE, not {pair[:40]!r}.")
        if name in params:
            raise BadInput(f"--param {name} is given twice.")
        params[name] = value
    return params
