"""Tables for people. A row is one line however long it is, so `grep` and `awk` can read them."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime

from tickwork.cli.terminal import coloured, harmless


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Put free text last. A column headed STATE is coloured."""
    lines = [list(headings), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (
            (coloured(text) if heading == "STATE" else text) + " " * (width - len(text))
            for heading, text, width in zip(headings, line, widths, strict=True)
        )
        print("  ".join(cells).rstrip())


def print_fields(fields: Mapping[str, object]) -> None:
    """One thing, with a line for each of its fields."""
    width = max(map(len, fields)) + 1
    for label, value in fields.items():
        zone = " UTC" if isinstance(value, datetime) else ""
        print(f"{harmless(label) + ':':{width}}  {_cell(value)}{zone}")


def in_utc(instant: datetime) -> str:
    return f"{instant.astimezone(UTC):%Y-%m-%d %H:%M:%S}"


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return in_utc(value)
    if isinstance(value, list):
        value = ",".join(map(str, value))
    return "-" if value is None or value == "" else harmless(str(value))
