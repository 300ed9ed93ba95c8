"""What `create` and `edit` have in common, over routes that do both."""

from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any

from tickwork.cli.errors import BadInput, Failure
from tickwork.client import ApiError, Client
from tickwork.common.command_lines import command_line


def require_new(
    kind: str, name: str, get: Callable[[str], object], *, within: Client | None = None
) -> None:
    try:
        get(name)
    except ApiError as refusal:
        if refusal.status != HTTPStatus.NOT_FOUND:
            raise
    else:
        edit = command_line(f"{kind}s", "edit", name, project=within.project if within else None)
        raise Failure(f"There is a {kind} named {name} already. See `{edit}`.")


def with_cleared(
    fields: Mapping[str, Any], cleared: list[str] | None, empty: Mapping[str, Any]
) -> dict[str, Any]:
    """The fields that were given, and those of `--clear` with their `empty` values."""
    changes = dict(fields)
    for field in (name.replace("-", "_") for name in cleared or []):
        if field not in empty:
            raise BadInput(f"--clear takes {', '.join(empty)}; not {field!r}.")
        if field in fields:
            raise BadInput(f"{field} is both given and cleared.")
        changes[field] = empty[field]
    return changes


def require_change(*changes: object) -> None:
    if not any(changes):
        raise BadInput("Say what to change. --help lists the flags.")
