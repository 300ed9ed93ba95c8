"""`tickwork calendars`."""

import sys
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import typer

from tickwork.cli.completion import from_server
from tickwork.cli.connection import JsonOption, ProjectOption, connect
from tickwork.cli.errors import BadInput
from tickwork.cli.questions import YesOption, confirm
from tickwork.cli.remote.edits import require_change, require_new
from tickwork.cli.remote.groups import listing
from tickwork.cli.results import show_change, show_list, show_one
from tickwork.cli.tables import print_table
from tickwork.cli.terminal import note
from tickwork.client import Calendar
from tickwork.client.base import given
from tickwork.common.command_lines import command_line
from tickwork.schedules import format_duration

Entry = Mapping[str, Any]

app = typer.Typer(help="List, create, edit and delete the calendars that exclude due times.")

CalendarArgument = Annotated[
    str,
    typer.Argument(
        metavar="NAME",
        help="A calendar's name.",
        autocompletion=from_server(lambda client: (each.name for each in client.calendars())),
    ),
]
File = Annotated[
    typer.FileBinaryRead | None,
    typer.Option(
        "--file", metavar="FILE", help="All its fields, in YAML or JSON; - for standard input."
    ),
]
Timezone = Annotated[str | None, typer.Option(metavar="ZONE", help="By default, each task's own.")]
Description = Annotated[str | None, typer.Option(metavar="TEXT", help="What it is for.")]
Dates = Annotated[
    list[str] | None,
    typer.Option(metavar="DAY", help="As in 2030-08-16 or 2030-12-24..2030-12-31; repeatable."),
]
Holidays = Annotated[
    list[str] | None, typer.Option(metavar="REGION", help="As in DE or DE-BY; repeatable.")
]


@listing(app)
def list_calendars(as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """List the calendars."""
    client = connect(project)
    calendars = sorted(client.calendars(), key=lambda calendar: calendar.name)
    headings = ["CALENDAR", "ZONE", "HOLIDAYS", "DATES", "WINDOWS", "DESCRIPTION"]
    add = command_line("calendars", "create", "NAME", project=client.project)
    none = f"There is no calendar. Add one with `{add}`."
    show_list(calendars, as_json, headings, _row, none)


@app.command()
def show(
    name: CalendarArgument, as_json: JsonOption = False, project: ProjectOption = None
) -> None:
    """Show what a calendar excludes."""
    calendar = connect(project).get_calendar(name)
    fields = {
        "Calendar": calendar.name,
        "Description": calendar.description,
        "Zone": calendar.timezone or "each task's own",
        "Holidays": list(map(_region_text, calendar.holidays)),
        "Saved": calendar.updated_at,
        "By": calendar.updated_by,
    }
    show_one(calendar, as_json, fields)
    rows = [[_days_text(each), each.get("note")] for each in calendar.dates]
    rows += [[_window_text(each), each.get("note")] for each in calendar.windows]
    if rows and not as_json:
        print()
        print_table(["EXCLUDES", "NOTE"], rows)


@app.command()
def create(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The new calendar's name.")],
    file: File = None,
    date: Dates = None,
    holidays: Holidays = None,
    timezone: Timezone = None,
    description: Description = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Create a calendar from a file, from flags, or from both."""
    fields = (_read(file) if file else {}) | given(timezone=timezone, description=description)
    _add(fields, "dates", date, _days)
    _add(fields, "holidays", holidays, _region)
    client = connect(project)
    require_new("calendar", name, client.get_calendar, within=client)
    saved = client.put_calendar(name, **fields)
    _show_saved(saved, as_json, f"Created the calendar {name} of {client.project}.")


@app.command()
def edit(
    name: CalendarArgument,
    file: File = None,
    add_date: Dates = None,
    remove_date: Dates = None,
    add_holidays: Holidays = None,
    remove_holidays: Holidays = None,
    timezone: Timezone = None,
    description: Description = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Change what is given, and keep the rest. --file replaces the whole calendar."""
    texts = given(timezone=timezone, description=description)
    require_change(file, add_date, remove_date, add_holidays, remove_holidays, texts)
    client = connect(project)
    fields = client.get_calendar(name).data | texts
    _remove(fields, "dates", remove_date, _days_text, client.project)
    _remove(fields, "holidays", remove_holidays, _region_text, client.project)
    if file:
        if remove_date or remove_holidays:
            raise BadInput("--file replaces the whole calendar, so there is nothing to remove.")
        fields = _read(file) | texts
    _add(fields, "dates", add_date, _days)
    _add(fields, "holidays", add_holidays, _region)
    saved = client.put_calendar(name, **fields)
    _show_saved(saved, as_json, f"Saved the calendar {name} of {client.project}.")


@app.command()
def delete(
    name: CalendarArgument,
    yes: YesOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Delete a calendar, unless a task names it."""
    client = connect(project)
    calendar = client.get_calendar(name)
    confirm(f"Delete the calendar {name} of {client.project}?", yes)
    client.delete_calendar(name)
    show_change(calendar, as_json, f"Deleted the calendar {name}.")


def _read(file: typer.FileBinaryRead) -> dict[str, Any]:
    # These are slow to import.
    from pydantic import TypeAdapter

    from tickwork.spec import meaning, yaml_text
    from tickwork.spec.calendar_spec import CalendarSpec

    try:
        document = yaml_text.read(file.read(4 * yaml_text.MAX_CHARACTERS + 4))
    except yaml_text.YamlError as error:
        raise BadInput(f"--file, line {error.line}: {error.problem}") from None
    if not (isinstance(document.data, dict) and document.data):
        raise BadInput("--file: Give a calendar's fields, such as `dates:` and `holidays:`.")
    return dict(meaning.as_meant(document, TypeAdapter(CalendarSpec)).data)


def _add(
    fields: dict[str, Any], field: str, texts: list[str] | None, read: Callable[[str], Entry]
) -> None:
    for entry in map(read, texts or []):
        if not isinstance(entries := fields.setdefault(field, []), list):
            raise BadInput(f"{field}: Give a list.")
        if not any(isinstance(old, dict) and entry.items() <= old.items() for old in entries):
            entries.append(entry)


def _remove(
    fields: dict[str, Any],
    field: str,
    texts: list[str] | None,
    write: Callable[[Entry], str],
    project: str,
) -> None:
    unwanted = set(texts or [])
    if unknown := unwanted - set(map(write, fields[field])):
        showing = command_line("calendars", "show", fields["name"], project=project)
        raise BadInput(f"Its {field} have no entry {min(unknown)}. See `{showing}`.")
    fields[field] = [entry for entry in fields[field] if write(entry) not in unwanted]


def _days(text: str) -> Entry:
    start, is_range, end = text.partition("..")
    return {"start": start, "end": end if is_range else start}


def _days_text(days: Entry) -> str:
    return "..".join(dict.fromkeys([days["start"], days["end"]]))


def _region(text: str) -> Entry:
    country, _, subdivision = text.partition("-")
    return {"country": country, "subdivision": subdivision or None}


def _region_text(region: Entry) -> str:
    return "-".join(filter(None, [region["country"], region.get("subdivision")]))


def _window_text(window: Entry) -> str:
    if window.get("cron"):
        return f"{format_duration(window['duration'])} from {window['cron']}"
    return f"{window['start']} to {window['end']}"


def _show_saved(calendar: Calendar, as_json: bool, sentence: str) -> None:
    show_change(calendar, as_json, sentence)
    for known in [] if as_json else calendar.holiday_years:
        note(
            "Holidays are known for {region} from {first_year} to {last_year}.".format(**known),
            sys.stdout,
        )


def _row(calendar: Calendar) -> list[object]:
    regions = list(map(_region_text, calendar.holidays))
    counts = len(calendar.dates), len(calendar.windows)
    return [calendar.name, calendar.timezone, regions, *counts, calendar.description]
