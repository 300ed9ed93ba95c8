import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tickwork.common.errors import Invalid
from tickwork.schedules import Every
from tickwork.schedules.blackouts import Blackouts
from tickwork.spec.calendar_spec import CalendarSpec
from tickwork.spec.values import validate

BERLIN = "Europe/Berlin"
NIGHTS = {"windows": [{"cron": "0 22 * * *", "duration": "8h"}]}
DAILY = {"cron": "@daily", "duration": 60}


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def sources(zone, fields):
    stored = validate(CalendarSpec, {"name": "closed", **fields}).model_dump_json()
    return list(CalendarSpec.model_validate_json(stored).sources(zone))


def once(start, end):
    return {"windows": [{"start": start, "end": end}]}


def recurring(cron, duration):
    return {"windows": [{"cron": cron, "duration": duration}]}


@pytest.mark.parametrize(
    ("zone", "fields", "start", "hours"),
    [
        (BERLIN, {"dates": ["2030-03-31"]}, "2030-03-30T23:00", 23),
        (BERLIN, {"dates": ["2030-10-27"]}, "2030-10-26T22:00", 25),
        ("America/Sao_Paulo", {"dates": ["2017-10-15"]}, "2017-10-15T03:00", 23),
        ("UTC", {"dates": [{"start": "2030-01-01", "end": "2030-01-03"}]}, "2030-01-01", 72),
        (BERLIN, NIGHTS, "2030-03-30T21:00", 7),
        (BERLIN, NIGHTS, "2030-10-26T20:00", 9),
        (BERLIN, recurring("30 2 * * *", "1h"), "2030-03-31T01:00", 1),
        (BERLIN, recurring("0 * * * *", "30m"), "2030-10-27T01:00", 0.5),
        (BERLIN, once("2030-03-31T02:30", "2030-03-31T03:15"), "2030-03-31T01:00", 0.25),
        (BERLIN, once("2030-10-27T02:30", "2030-10-27T03:00"), "2030-10-27T00:30", 1.5),
        (BERLIN, once("2030-01-01T00:00Z", "2030-01-01T03:00+01:00"), "2030-01-01", 2),
        (BERLIN, {"holidays": [{"country": "DE", "subdivision": "BY"}]}, "2030-01-05T23:00", 24),
        ("UTC", {"holidays": [{"country": "US"}]}, "2021-12-31", 24),  # New Year's Day, observed.
    ],
)
def test_when_a_blackout_starts_and_stops(zone, fields, start, hours):
    start, source = utc(start), sources(zone, fields)[-1]
    stop, second = start + timedelta(hours=hours), timedelta(seconds=1)
    for instant in (start - second, start, stop - second):
        assert source.first_in(instant, stop)[:2] == (start, stop)


@pytest.mark.parametrize("first_day", ["2030-03-27", "2030-10-23"])
def test_the_parts_agree_with_a_look_at_the_clock_for_each_due_time(first_day):
    dice, after = random.Random(first_day), utc(first_day)
    until = after + timedelta(days=9)
    for _ in range(10):
        days = [(after + timedelta(days=dice.randrange(9))).date() for _ in range(2)]
        blackouts = Blackouts(sources(BERLIN, {"dates": days, **NIGHTS}))
        schedule = Every(timedelta(minutes=dice.choice([20, 47, 600, 1440])), after)
        seen = 0
        for part in blackouts.divide(schedule, after, until):
            span = schedule.span(part.after, part.until)
            for number in range(span.count):
                local = (span.first + number * schedule.period).astimezone(ZoneInfo(BERLIN))
                assert bool(part.why_excluded) == (local.date() in days or not 6 <= local.hour < 22)
            seen += span.count
        assert seen == schedule.span(after, until).count


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"timezone": "Berlin"}, "did you mean Europe/Berlin"),
        ({"dates": ["2030-02-30"]}, "no such date"),
        ({"dates": [86400]}, "Give a date"),
        ({"dates": ["9999-12-31"]}, "The year must be"),
        ({"dates": [{"start": "2030-01-02", "end": "2030-01-01"}]}, "before the start"),
        ({"dates": [{"from": "2030-01-02"}]}, "start: This field is required"),
        ({"dates": ["2030-01-01"] * 2001}, "at most 2000"),
        ({"holidays": [{"country": "utils"}]}, "No holidays are known for 'utils'"),
        ({"holidays": [{"country": "DE", "subdivision": "XX"}]}, "Choose from: BB, BE"),
        (once("2030-01-02", "2030-01-02"), "after the start"),
        (once("2030-01-01T00:00Z", "2030-01-02"), "with both"),
        ({"windows": [{"cron": "@daily"}]}, "Give either"),
        ({"windows": [{**DAILY, "start": "2030-01-01"}]}, "Give either"),
        (recurring("0 0 30 2 *", 60), "never"),
        (recurring("* * * * *", 60), "96 times a day"),
        (recurring("@daily", 0), "from 1s to 31d"),
        (recurring("@daily", "32d"), "from 1s to 31d"),
        ({"windows": [DAILY] * 11}, "At most 10"),
    ],
)
def test_a_bad_calendar_is_refused(fields, message):
    with pytest.raises(Invalid, match=message) as refusal:
        sources("UTC", fields)
    assert refusal.value.problems.keys() == fields.keys()
