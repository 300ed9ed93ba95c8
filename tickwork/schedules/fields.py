"""The syntax of one cron field: lists, ranges, steps, names, and the L, W and # forms."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import MAXYEAR

from tickwork.schedules.days import DaysOfMonth, DaysOfWeek
from tickwork.schedules.english import MONTH_NAMES, WEEKDAY_NAMES
from tickwork.schedules.errors import ScheduleError, closest, quote, shorten

ITEM = re.compile(r"(?:\*|(?P<first>\w+)(?:-(?P<last>\w+))?)(?:/(?P<step>[0-9]+))?", re.ASCII)
DASHES = {"\N{EN DASH}": "an en dash", "\N{EM DASH}": "an em dash", "\N{MINUS SIGN}": "a minus"}


@dataclass(frozen=True)
class Field:
    name: str
    lowest: int
    highest: int
    cycle: int | None  # After how many values the field starts again, if it does.
    names: Mapping[str, int] = field(default_factory=dict)
    star_from: int | None = None  # Where `*` starts, if not at `lowest`.
    mends: Mapping[int, str] = field(default_factory=dict)  # For the usual values out of range.

    def values(self, text: str) -> tuple[int, ...]:
        return tuple(sorted({value for item in self.items(text) for value in self.expand(item)}))

    def items(self, text: str) -> list[str]:
        """The distinct entries of a list."""
        for dash, name in DASHES.items():
            if dash in text:
                raise self.error(f"{quote(text)} has {name}; type a hyphen (-) instead")
        if not text.isascii():
            raise self.error(f"{quote(text)} has a character that is not ASCII; type it again")
        items = text.split(",")
        if "" in items:
            raise self.error(f"{quote(text)} has a stray comma; write lists without spaces")
        return list(dict.fromkeys(items))

    def expand(self, item: str) -> Sequence[int]:
        """The values of `*`, `5` or `1-5`, each with or without a step."""
        match = ITEM.fullmatch(item)
        if not match:
            raise self._unreadable(item)
        step = int(match["step"] or 1)
        if step == 0:
            raise self.error(f"the step in {quote(item)} must be at least 1")
        if not match["first"]:
            return range(self.star_from or self.lowest, self.highest + 1, step)
        first = self.value(match["first"])
        if not match["last"]:
            return range(first, self.highest + 1, step) if match["step"] else [first]
        last = self.value(match["last"])
        if first <= last:
            return range(first, last + 1, step)
        if self.cycle is None:
            raise self.error(f"{quote(item)} runs backwards; did you mean {last}-{first}?")
        unwrapped = range(first, last + self.cycle + 1, step)
        return [(value - self.lowest) % self.cycle + self.lowest for value in unwrapped]

    def value(self, word: str) -> int:
        if word.upper() in self.names:
            return self.names[word.upper()]
        if not word.isdigit():
            raise self._unreadable(word)
        number = int(word)
        if not self.lowest <= number <= self.highest:
            mend = f"; {self.mends[number]}" if number in self.mends else ""
            raise self.error(f"{shorten(word)} is outside {self.lowest}-{self.highest}{mend}")
        return number

    def error(self, problem: str) -> ScheduleError:
        return ScheduleError(f"{self.name}: {problem}")

    def _unreadable(self, text: str) -> ScheduleError:
        mend = ""
        if "?" in text:
            mend = "; ? stands alone, and only for the day of month or the day of week"
        elif text.startswith("/") and text[1:].isdigit():
            mend = f"; did you mean *{shorten(text)}?"
        elif guess := closest(text.upper(), self.names):
            mend = f"; did you mean {guess}?"
        return self.error(f"cannot read {quote(text)}{mend}")


def numbered(names: Sequence[str], start: int) -> dict[str, int]:
    """The number of each name, in full and in three letters."""
    return {
        spelling.upper(): number
        for number, name in enumerate(names, start)
        for spelling in (name, name[:3])
    }


SECOND = Field("second", 0, 59, cycle=60, mends={60: "for once a minute, use 0"})
MINUTE = Field("minute", 0, 59, cycle=60, mends={60: "for every 60 minutes, use 0"})
HOUR = Field("hour", 0, 23, cycle=24, mends={24: "midnight is 0"})
DAY_OF_MONTH = Field("day of month", 1, 31, cycle=31, mends={0: "for every day, use *"})
MONTH = Field("month", 1, 12, cycle=12, names=numbered(MONTH_NAMES, 1), mends={0: "January is 1"})
DAY_OF_WEEK = Field("day of week", 0, 7, cycle=7, names=numbered(WEEKDAY_NAMES, 0))
YEAR = Field("year", 1970, MAXYEAR, cycle=None)


def read_days_of_month(text: str) -> DaysOfMonth:
    days = DaysOfMonth()
    for item in DAY_OF_MONTH.items("*" if text == "?" else text):
        if item.upper() == "LW":
            days.last_workday = True
        elif match := re.fullmatch(r"L(?:-([0-9]+))?", item.upper()):
            count = int(match[1] or 0)
            if count > 30:
                raise DAY_OF_MONTH.error(f"{shorten(item)} is outside the month; L-30 is the most")
            days.before_last.add(count)
        elif match := re.fullmatch(r"([0-9]+)W", item.upper()):
            days.workday_nearest.add(DAY_OF_MONTH.value(match[1]))
        else:
            days.numbers.update(DAY_OF_MONTH.expand(item))
    return days


def read_days_of_week(text: str, numbering: Field) -> DaysOfWeek:
    days = DaysOfWeek()

    def weekday(number: int) -> int:
        return (number - numbering.names["SUN"]) % 7

    for item in numbering.items("*" if text == "?" else text):
        if item.upper() == "L":
            raise numbering.error("L needs a weekday before it, as in FRIL for the last Friday")
        if match := re.fullmatch(r"(\w+)#([0-9]+)", item):
            position = int(match[2])
            if not 1 <= position <= 5:
                raise numbering.error(f"#{shorten(match[2])} is outside 1-5")
            days.nth.add((position, weekday(numbering.value(match[1]))))
        elif match := re.fullmatch(r"([0-9]+|(?:\w{3}|\w+DAY))L", item.upper()):
            days.last.add(weekday(numbering.value(match[1])))
        else:
            days.weekly.update(map(weekday, numbering.expand(item)))
    return days
