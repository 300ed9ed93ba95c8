"""Time zones by name."""

from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from tickwork.schedules.errors import ScheduleError, closest, quote, shorten


def zone_names() -> list[str]:
    """Every name that `load_zone` accepts, sorted."""
    return sorted(_known_names())


@cache
def load_zone(name: str) -> ZoneInfo:
    # ZoneInfo treats its argument as a path, so it gets only names from the list.
    if name in _known_names():
        return ZoneInfo(name)
    guess = _guess(name)
    mend = f"did you mean {guess}?" if guess else "use an IANA name, such as Europe/Berlin or UTC"
    raise ScheduleError(f"unknown time zone {quote(name)}; {mend}", "timezone")


@cache
def _known_names() -> frozenset[str]:
    # `localtime` differs from node to node, and `Factory` is a placeholder.
    return frozenset(available_timezones() - {"localtime", "Factory"})


def _guess(name: str) -> str | None:
    typed = shorten(name).strip().lower().replace(" ", "_")
    # Etc/GMT+2 is two hours *behind* UTC, so the nearest name to an offset would mislead.
    if any(character.isdigit() for character in typed):
        return None
    by_city = {zone.rpartition("/")[2].lower(): zone for zone in zone_names()}
    spellings = by_city | {zone.lower(): zone for zone in zone_names()}
    # Abbreviations a letter apart are hours apart: PST is no misspelling of MST.
    match = closest(typed, spellings, likeness=0.8 if len(typed) > 4 else 1)
    return spellings[match] if match else None
