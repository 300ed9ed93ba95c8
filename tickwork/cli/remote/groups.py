"""Groups of commands, such as `tickwork locks`, which list when no verb follows."""

import inspect
from collections.abc import Callable
from typing import Any, cast

import typer
from typer.core import TyperGroup

from tickwork.cli.errors import BadInput

Command = Callable[..., None]


def listing(app: typer.Typer) -> Callable[[Command], Command]:
    """Make a function the group's `list`, and what the group's bare name does."""

    def register(list_them: Command) -> Command:
        def bare(ctx: typer.Context, **options: Any) -> None:
            if verb := ctx.invoked_subcommand:
                _pass_options_to_verb(ctx, verb, options)
            else:
                list_them(**options)

        # Typer reads a command's options from its signature.
        own = inspect.signature(list_them)
        context = inspect.signature(bare).parameters["ctx"]
        signature = own.replace(parameters=[context, *own.parameters.values()])
        vars(bare)["__signature__"] = signature
        bare.__annotations__ = {"ctx": typer.Context, **list_them.__annotations__}
        app.callback(invoke_without_command=True)(bare)
        return app.command("list")(list_them)

    return register


def _pass_options_to_verb(ctx: typer.Context, verb: str, options: dict[str, Any]) -> None:
    """Options before the verb count for it. One that it would ignore is refused."""
    taken = {each.name for each in cast(TyperGroup, ctx.command).commands[verb].params}
    given = {}
    for each in ctx.command.params:
        if each.name and options[each.name] != each.default:
            if each.name not in taken:
                raise BadInput(f"{each.opts[0]} is for the list, and does not go with `{verb}`.")
            given[each.name] = options[each.name]
    ctx.default_map = {verb: given}
