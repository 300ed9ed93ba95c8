from datetime import timedelta
from functools import cache
from itertools import islice, pairwise, takewhile
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tickwork.schedules.support import at, coming, seeded
from tickwork.schedules import Cron, Span, zone_names

MINUTE = timedelta(minutes=1)
REACH = 30 * 60  # Minutes on each side of a change: more than the longest repeat.
CHANGES = [
    ("Europe/Berlin", "2027-03-28T01:00"),
    ("Europe/Berlin", "2027-10-31T01:00"),
    ("Australia/Lord_Howe", "2027-10-02T15:30"),  # Half an hour.
    ("Australia/Lord_Howe", "2027-04-03T15:00"),
    ("America/Santiago", "2027-09-05T04:00"),  # At midnight.
    ("America/Santiago", "2027-04-04T03:00"),
    ("America/St_Johns", "2010-11-07T02:31"),  # From 00:01 back into the day before.
    ("Antarctica/Troll", "2027-10-31T01:00"),  # Two hours.
    ("Pacific/Apia", "2011-12-30T10:00"),  # A whole day is skipped.
    ("Pacific/Kwajalein", "1969-09-30T13:00"),  # 23 hours come twice.
]


@cache
def clock_readings(zone, change):
    instants = [at(change) + count * MINUTE for count in range(-REACH, REACH)]
    return [(now, now.astimezone(ZoneInfo(zone)).replace(tzinfo=None)) for now in instants]


def watch_the_clock(readings, matches, elapsed):
    """The oracle: look at the clock every minute, as a cron daemon does."""
    due, reached = [], readings[0][1] - MINUTE
    for instant, shown in readings:
        newly_reached = []
        while reached < shown:
            reached += MINUTE
            newly_reached.append(reached)
        if any(map(matches, [shown] if elapsed else newly_reached)):
            due.append(instant)
    return due


def field(size, likely):
    """The text of a field that counts from 0, with the values that it stands for."""
    stepped = st.sampled_from([1, 2, 7, 20]).map(lambda step: (f"*/{step}", range(0, size, step)))
    values = st.sets(st.sampled_from(likely) | st.integers(0, size - 1), min_size=1, max_size=4)
    return stepped | values.map(lambda chosen: (",".join(map(str, sorted(chosen))), chosen))


@pytest.mark.parametrize(("zone", "change"), CHANGES)
@settings(seeded, max_examples=40)
@given(
    minutes=field(60, [0, 1, 30, 59]),
    hours=field(24, [0, 1, 2, 3, 23]),
    weekdays=field(7, [0, 2, 5, 6]),
    after=st.integers(-REACH * 60, 7200) | st.integers(-7200, 7200) | st.sampled_from([-1, 0, 1]),
    until=st.integers(-7200, REACH * 60 - 1) | st.sampled_from([0, REACH * 60 - 1]),
)
def test_no_run_is_lost_or_doubled(zone, change, minutes, hours, weekdays, after, until):
    def matches(wall):
        weekday = wall.isoweekday() % 7
        return wall.minute in minutes[1] and wall.hour in hours[1] and weekday in weekdays[1]

    readings = clock_readings(zone, change)
    assert readings[REACH][1] - readings[REACH - 1][1] != MINUTE, "the clock does not change here"
    after, until = (at(change) + timedelta(seconds=seconds) for seconds in (after, until))
    due = watch_the_clock(readings, matches, elapsed="*" in minutes[0] + hours[0])
    due = [instant for instant in due if after < instant <= until]
    cron = Cron(f"{minutes[0]} {hours[0]} * * {weekdays[0]}", zone)

    assert list(takewhile(lambda instant: instant <= until, cron.upcoming(after))) == due
    assert cron.span(after, until) == (
        Span(len(due), due[0], due[-1]) if due else Span(0, None, None)
    )


@seeded
@given(
    seconds=field(60, [0]),
    minutes=field(60, [0]),
    hours=field(24, [2]),
    days=st.sampled_from(["* * ?", "L * ?", "15W,LW * ?", "? 3,10 SUNL", "29 2 ?", "? * MON#5"]),
    zone=st.sampled_from(zone_names()),
    after=st.datetimes(
        at("1900-01-01").replace(tzinfo=None), at("2200-01-01").replace(tzinfo=None)
    ),
)
def test_instants_rise_and_span_counts_them(seconds, minutes, hours, days, zone, after):
    cron = Cron(f"{seconds[0]} {minutes[0]} {hours[0]} {days}", zone)
    after = at(after.isoformat())

    instants = list(islice(cron.upcoming(after), 12))

    assert all(earlier < later for earlier, later in pairwise([after, *instants]))
    assert cron.span(after, instants[-1]) == Span(12, instants[0], instants[-1])


def test_a_skipped_day_shares_one_run_at_its_end():
    assert coming(Cron("0 9,17 30 12 *", "Pacific/Apia"), "2011-01-01", 2) == [
        at("2011-12-31T00:00+14:00"),
        at("2012-12-30T09:00+14:00"),
    ]


def test_an_instant_in_the_zone_keeps_its_copy_of_a_repeated_hour():
    first = at("2027-10-31T02:10").replace(tzinfo=ZoneInfo("Europe/Berlin"))
    cron = Cron("*/30 * * * *", "Europe/Berlin")

    assert cron.next_after(first) == at("2027-10-31T02:30+02:00")
    assert cron.next_after(first.replace(fold=1)) == at("2027-10-31T02:30+01:00")


@pytest.mark.parametrize(
    ("expression", "count"),
    [
        ("* * * * * *", 365 * 86_400),
        # The skipped hour shares its run with 03:00:00, and the repeated hour runs once.
        ("* 0-59 0-23 * * *", 365 * 86_400 - 3_600),
        ("* 0-59 2 * * *", 364 * 3_600 + 1),
    ],
)
def test_a_year_of_seconds_is_counted(expression, count):
    span = Cron(expression, "Europe/Berlin").span(at("2027-01-01"), at("2028-01-01"))

    assert span.count == count
