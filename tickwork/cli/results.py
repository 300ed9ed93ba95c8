"""A command's result: in the API's fields with `--json`, and else for people."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, TypeVar

import typer

from tickwork.cli.tables import print_fields, print_table
from tickwork.cli.terminal import note, print_json, print_json_list
from tickwork.client.records import Record

R = TypeVar("R", bound=Record)

LimitOption = Annotated[int, typer.Option(min=0, metavar="N", help="At most; 0 for all.")]
LIMIT = 50


def show_list(
    records: Iterable[R],
    as_json: bool,
    headings: Sequence[str],
    row: Callable[[R], Sequence[object]],
    if_empty: str,
) -> None:
    if as_json:
        print_json_list(record.data for record in records)
    elif rows := list(map(row, records)):
        print_table(headings, rows)
    else:
        note(if_empty)


def newest(find: Callable[..., Iterable[R]], limit: int) -> list[R]:
    """What `find(limit=...)` gives, with a note if there is more."""
    found = list(find(limit=limit + 1 if limit else None))
    if limit and len(found) > limit:
        note(f"These are the newest {limit:,}. For more, raise --limit.")
    return found[: limit or None]


def show_one(record: Record, as_json: bool, fields: Mapping[str, object]) -> None:
    if as_json:
        print_json(record.data)
    else:
        print_fields(fields)


def show_change(record: Record, as_json: bool, sentence: str) -> None:
    """The record is the thing as it now is, or as it was before it was deleted."""
    if as_json:
        print_json(record.data)
    else:
        note(sentence, sys.stdout)
