from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tickwork.schedules.support import at, coming, seeded
from tickwork.schedules import Cron, Every, Once, Span, Window

START = at("2027-01-01")
HOUR = timedelta(hours=1)
MICROSECOND = timedelta(microseconds=1)
instants = st.integers(-20, 60).map(lambda count: START + count * MICROSECOND)


@seeded
@given(st.integers(1, 9), st.none() | instants, st.none() | instants, instants, instants)
def test_a_period_in_a_window_agrees_with_a_plain_list(micros, start, end, after, until):
    schedule = Window(Every(micros * MICROSECOND, START), start, end)
    due = [START + count * micros * MICROSECOND for count in range(100)]
    due = [one for one in due if after < one and (start or one) <= one <= (end or one)]
    within = [one for one in due if one <= until]

    assert schedule.next_after(after) == min(due, default=None)
    assert schedule.span(after, until) == Span(
        len(within), min(within, default=None), max(within, default=None)
    )


def test_a_period_does_not_drift():
    every = Every(timedelta(milliseconds=100), START)

    assert every.next_after(at("9000-01-01")) == at("9000-01-01T00:00:00.1")


def test_a_period_is_elapsed_time_over_a_clock_change():
    anchor = at("2027-03-27T09:00").replace(tzinfo=ZoneInfo("Europe/Berlin"))

    assert Every(24 * HOUR, anchor).next_after(anchor) == at("2027-03-28T10:00+02:00")


def test_a_period_ends_with_the_calendar():
    assert coming(Every(HOUR, START), "9999-12-31T22:30") == [at("9999-12-31T23:00")]
    assert Every(timedelta.max, START).next_after(START) is None


@pytest.mark.parametrize("period", [timedelta(0), -HOUR])
def test_a_period_must_be_positive(period):
    with pytest.raises(ValueError, match="longer than zero"):
        Every(period, START)


def test_one_instant_is_due_once_and_in_utc():
    once = Once(at("2027-01-01T01:00+01:00"))

    assert [due.isoformat() for due in coming(once, "2026-01-01")] == ["2027-01-01T00:00:00+00:00"]
    assert once.span(START - HOUR, START) == Span(1, START, START)
    assert once.span(START, START + HOUR) == Span(0, None, None)


def test_an_instant_past_the_calendar_is_never_due():
    once = Once(at("9999-12-31T23:00-05:00"))

    assert once.next_after(START) is None
    assert once.describe() == "Once, on 31 December 9999 at 23:00 UTC-05:00"


def test_a_window_includes_both_its_ends():
    window = Window(Cron("@hourly"), START, START + 2 * HOUR)

    assert coming(window, "2026-01-01") == [START, START + HOUR, START + 2 * HOUR]


@pytest.mark.parametrize(
    ("schedule", "words"),
    [
        (Every(HOUR, START), "Every hour"),
        (Every(1.5 * HOUR, START), "Every 90 minutes"),
        (Every(timedelta(seconds=2.5), START), "Every 2.5 seconds"),
        (Once(at("2027-01-01T10:00+01:00")), "Once, on 1 January 2027 at 09:00 UTC"),
        (Window(Cron("* * * * *"), None, None), "Every minute"),
        (
            Window(Every(HOUR, START), START, at("2027-02-01T12:00:30")),
            "Every hour, starting 1 January 2027 at 00:00 UTC, "
            "until 1 February 2027 at 12:00:30 UTC",
        ),
    ],
)
def test_a_schedule_is_described(schedule, words):
    assert schedule.describe() == words
