"""Public holidays, as the `holidays` package knows them.

It is imported late, so that an installation without such a calendar never loads it.
"""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cache, lru_cache
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from tickwork.schedules.blackouts import Blackout, Listed, Source
from tickwork.schedules.errors import quote

if TYPE_CHECKING:
    from holidays import HolidayBase

LAST_YEAR = 2099  # The package claims 2100, but several of its lunar tables end before that.
# These places take holidays from tables that end long before the years which the package claims
# for them. Each has the holiday whose table ends first, so a release that extends it is believed.
_TABLED = {
    ("BT", None): "Dassain",
    ("FJ", None): "Diwali",
    ("GY", None): "Diwali",
    ("IN", None): "Dussehra",
    ("IN", "SK"): "Tamu Lochhar",
    ("MU", None): "Diwali",
    ("NP", None): "Constitution Day",
    ("NZ", None): "Matariki",
    ("SR", None): "Holi",
    ("US", "CA"): "Diwali",
}
# Here the table also begins later than the holiday itself did.
_TABLE_BEGINS_LATE = {"GY", "IN", "MU", "SR"}


@dataclass(frozen=True)
class PublicHolidays(Source):
    country: str
    subdivision: str | None
    zone: ZoneInfo
    why: str

    def first_in(self, start: datetime, end: datetime) -> Blackout | None:
        years = range(start.astimezone(self.zone).year, end.astimezone(self.zone).year + 1)
        return next(filter(None, (_year(self, y).first_in(start, end) for y in years)), None)


def check_region(country: str, subdivision: str | None) -> None:
    """Raise ValueError unless the holidays of this place are known."""
    known = _subdivisions().get(country)
    if known is None:
        raise ValueError(
            f"No holidays are known for {quote(country)}. "
            "Use a two-letter ISO 3166 code in capitals, such as DE or US."
        )
    if subdivision is not None and subdivision not in known:
        choice = f"Choose from: {', '.join(known)}." if known else "Leave it out."
        raise ValueError(f"{country} has no subdivision {quote(subdivision)}. {choice}")


@cache
def known_years(country: str, subdivision: str | None) -> range:
    """The years for which the package has all regular holidays."""
    claimed = _holidays(country, subdivision, ())
    first, last = claimed.start_year, min(claimed.end_year, LAST_YEAR)
    for place in {(country, None), (country, subdivision)} & _TABLED.keys():
        days = _holidays(*place, range(claimed.start_year, last + 1))
        if years := [day.year for day in days.get_named(_TABLED[place], lookup="startswith")]:
            last = min(last, max(years))
            if country in _TABLE_BEGINS_LATE and place[1] is None:
                first = min(years)
    return range(first, last + 1)


@cache
def _subdivisions() -> dict[str, list[str]]:
    import holidays

    return holidays.list_supported_countries(include_aliases=False)


@lru_cache(maxsize=1024)
def _year(place: PublicHolidays, year: int) -> Listed:
    days = _holidays(place.country, place.subdivision, [year])
    return Listed(
        Blackout.of_days(day, day, place.zone, f"{place.why}: {name}") for day, name in days.items()
    )


def _holidays(country: str, subdivision: str | None, years: Iterable[int]) -> "HolidayBase":
    import holidays

    # `known_years` says the same of every country, and to those who can act on it.
    warnings.filterwarnings("ignore", "Requested Holidays are available only")
    try:
        # Without a language, the names would follow each node's locale.
        return holidays.country_holidays(country, subdivision, years, language="en_US")
    except Exception as error:  # Whatever the package raises must stop only the tasks that need it.
        raise ValueError(f"no holidays of {country}: {error}") from error
