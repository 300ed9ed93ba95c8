"""The arguments and options of the commands that queue runs."""

from typing import Annotated

import typer

from tickwork.cli.completion import task_names
from tickwork.cli.names import read_pairs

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
    return read_pairs("--param", pairs)
