"""`tickwork next`: try a cron expression without a server."""

import json
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated, cast
from zoneinfo import ZoneInfo

import typer

from tickwork.cli.errors import BadInput
from tickwork.common.typed_times import read_time
from tickwork.schedules import Cron, Dialect, ScheduleError, load_zone
from tickwork.schedules.errors import quote

MAX_COUNT = 10_000


def next_times(
    expression: Annotated[
        str, typer.Argument(metavar="EXPR", help="A cron expression, in quotes.")
    ],
    tz: Annotated[str, typer.Option(metavar="ZONE", help="An IANA time zone.")] = "UTC",
    after: Annotated[
        str | None,
        typer.Option(
            metavar="ISO", help="Start here instead of now. Without an offset, it is read in --tz."
        ),
    ] = None,
    count: Annotated[int, typer.Option(help="How many times to show.")] = 5,
    dialect: Annotated[
        str | None,
        typer.Option(metavar="quartz|spring", help="How to read six or seven fields."),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print only a list of UTC instants.")
    ] = False,
) -> None:
    """Show a cron expression in words, and its coming times."""
    if not 1 <= count <= MAX_COUNT:
        raise BadInput(f"--count must be from 1 to {MAX_COUNT:,}")
    try:
        # Cron checks the dialect, so a wrong one gets the same message as in the console.
        cron = Cron(expression, tz, cast(Dialect | None, dialect))
    except ScheduleError as error:
        raise BadInput(str(error)) from None
    zone = load_zone(tz)
    start = datetime.now(UTC) if after is None else _read_instant(after, zone)
    instants = list(islice(cron.upcoming(start), count))

    if as_json:
        typer.echo(json.dumps([_in_utc(instant) for instant in instants]))
        return
    typer.echo(f"{cron.describe()} ({tz})\n")
    for instant in instants:
        local = instant.astimezone(zone)
        typer.echo(f"{local:%a} {local.isoformat(sep=' ')}   {_in_utc(instant)}")
    if len(instants) < count:
        typer.echo("No more times.")


def _read_instant(text: str, zone: ZoneInfo) -> datetime:
    if not (instant := read_time(text)):
        raise BadInput(
            f"--after: cannot read {quote(text)}; "
            "write it like 2027-01-31T09:00 or 2027-01-31T09:00+01:00"
        )
    return instant if instant.tzinfo else instant.replace(tzinfo=zone)


def _in_utc(instant: datetime) -> str:
    return instant.isoformat().replace("+00:00", "Z")
