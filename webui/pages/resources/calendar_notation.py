"""How a calendar's dates, holidays and windows are written in a form, and read back."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from tickwork.schedules import format_duration
from webui.pages.forms.notation import Notation

Entry = Mapping[str, Any]

_SPAN = " .. "
_DIALECT = re.compile(r"\((\w+)\)$")


def _by_line(write: Callable[[Entry], str], read: Callable[[str], Entry]) -> Notation:
    """One entry a line, with its note after a `#`."""

    def write_line(entry: Entry) -> str:
        note = " ".join(entry["note"].split())
        return f"{write(entry)} # {note}" if note else write(entry)

    def read_line(line: str) -> Entry:
        # The space tells it from the `#` of a cron expression's `FRI#2`.
        entry, *note = re.split(r"\s#", line, maxsplit=1)
        return {**read(entry.strip()), "note": "".join(note).strip()}

    return Notation(
        lambda entries: "\n".join(map(write_line, entries)),
        lambda text: [read_line(line) for line in text.split("\n") if line.strip()],
    )


def _write_span(span: Entry) -> str:
    return _SPAN.join(dict.fromkeys([span["start"], span["end"]])).replace("T", " ")


def _read_span(text: str) -> Entry:
    start, dots, end = text.partition(_SPAN.strip())
    return {"start": start.strip(), "end": end.strip() if dots else start}


def _write_window(window: Entry) -> str:
    if window["cron"] is None:
        return _write_span(window)
    dialect = f" ({window['dialect']})" if window["dialect"] else ""
    return f"{' '.join(window['cron'].split())}{dialect} for {format_duration(window['duration'])}"


def _read_window(text: str) -> Entry:
    cron, recurs, duration = (part.strip() for part in text.partition(" for "))
    if recurs:
        named = _DIALECT.search(cron)
        dialect = named[1] if named else None
        return {"cron": _DIALECT.sub("", cron).strip(), "dialect": dialect, "duration": duration}
    if _SPAN.strip() not in text:
        raise ValueError(f"Write {text[:40]!r} as START .. END, or as CRON for DURATION.")
    return _read_span(text)


def _write_regions(regions: list[Entry]) -> str:
    parts = ((region["country"], region["subdivision"]) for region in regions)
    return ", ".join("-".join(filter(None, each)) for each in parts)


def _read_regions(text: str) -> list[Entry]:
    parts = (code.strip().partition("-") for code in text.split(",") if code.strip())
    return [{"country": country, "subdivision": within or None} for country, _, within in parts]


DATES = _by_line(_write_span, _read_span)
WINDOWS = _by_line(_write_window, _read_window)
REGIONS = Notation(_write_regions, _read_regions)
