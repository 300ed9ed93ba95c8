"""Names on the command line: finding what they stand for, and reading `NAME=VALUE`."""

from collections.abc import Mapping
from typing import TypeVar

from tickwork.cli.errors import BadInput

T = TypeVar("T")


def find(kind: str, name: str, among: Mapping[str, T]) -> T:
    if name not in among:
        raise BadInput(f"There is no {kind} {name!r}.")
    return among[name]


def read_pairs(option: str, pairs: list[str] | None) -> dict[str, str]:
    values: dict[str, str] = {}
    for pair in pairs or []:
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise BadInput(f"{option} must be NAME=VALUE, not {pair[:40]!r}.")
        if name in values:
            raise BadInput(f"{option} {name} is given twice.")
        values[name] = value
    return values
