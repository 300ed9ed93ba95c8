"""Public holidays, as the `holidays` package knows them.

It is imported late, so that an installation without such a calendar never loads it.
"""

from dataclasses import dataclass
from datetime import datetime
from functools import cache, lru_cache
from zoneinfo import ZoneInfo

from tickwork.schedules.blackouts import Blackout, Listed, Source
from tickwork.schedules.errors import quote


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
def _subdivisions() -> dict[str, list[str]]:
    import holidays

    return holidays.list_supported_countries(include_aliases=False)


@lru_cache(maxsize=1024)
def _year(place: PublicHolidays, year: int) -> Listed:
    import holidays

    try:
        # Without a language, the names would follow each node's locale.
        days = holidays.country_holidays(place.country, place.subdivision, year, language="en_US")
    except Exception as error:  # Whatever the package raises must stop only the tasks that need it.
        raise ValueError(f"no holidays of {place.country} for {year}: {error}") from error
    return Listed(
        Blackout.of_days(day, day, place.zone, f"{place.why}: {name}") for day, name in days.items()
    )
