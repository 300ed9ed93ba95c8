from datetime import UTC, datetime

import pytest

from tests.tickwork.schedules.support import at, coming
from tickwork.schedules import Cron, Span


def days_of(month, cron):
    instants = coming(cron, f"{month}-01", 31)
    return [instant.day for instant in instants if f"{instant:%Y-%m}" == month]


def weekdays_of(cron):
    instants = coming(cron, "2027-02-01", 7)  # From a Monday.
    return " ".join(f"{instant:%a}" for instant in instants if instant < at("2027-02-08"))


@pytest.mark.parametrize(
    ("fields", "month", "days"),
    [
        ("1,L-1,L * *", "2027-02", [1, 27, 28]),
        ("L-28 * *", "2027-02", []),
        ("L-30 * *", "2027-01", [1]),
        ("31W * *", "2027-04", []),
        ("31W * *", "2027-01", [29]),  # A Sunday, with its Monday in the next month.
        ("9w,17W,lw * *", "2027-01", [8, 18, 29]),
        ("28-3/2 * *", "2027-01", [1, 3, 28, 30]),
        ("25/3 * *", "2027-01", [25, 28, 31]),
        ("* * mon#1,FridayL,7#2,WEDL", "2027-01", [4, 10, 27, 29]),
        ("* january-MARCH 0L", "2027-02", [28]),
        ("L * SUN#1", "2027-01", [3, 31]),
        ("1-7 * */7", "2027-01", [3]),
        ("15 * ?", "2027-01", [15]),
    ],
)
def test_the_day_fields_pick_days(fields, month, days):
    assert days_of(month, Cron(f"0 12 {fields}")) == days


@pytest.mark.parametrize(
    ("weekday", "days"),
    [
        ("FRI-TUE/2", "Tue Fri Sun"),
        ("SAT-MON/2", "Mon Sat"),
        ("7-2", "Mon Tue Sun"),
        ("7-0", "Sun"),
        ("sat-sun", "Sat Sun"),
        ("*/2", "Tue Thu Sat Sun"),
        ("3/2", "Wed Fri Sun"),
    ],
)
def test_a_weekday_range_counts_sunday_once(weekday, days):
    assert weekdays_of(Cron(f"0 12 * * {weekday}")) == days


def test_a_step_counts_from_the_start_of_a_range_that_wraps():
    instants = coming(Cron("50-10/7 0 * * *"), "2027-01-01", 3)

    assert [instant.minute for instant in instants] == [4, 50, 57]


@pytest.mark.parametrize(
    ("weekday", "dialect", "days"),
    [
        ("*/2", "quartz", "Tue Thu Sat Sun"),
        ("*/2", "spring", "Mon Wed Fri Sun"),
        ("2-6", "quartz", "Mon Tue Wed Thu Fri"),
        ("2-6", "spring", "Tue Wed Thu Fri Sat"),
        ("6-2", "quartz", "Mon Fri Sat Sun"),
        ("7", "quartz", "Sat"),
        ("7", "spring", "Sun"),
        ("L", "quartz", "Sat"),
        ("SUN-TUE", None, "Mon Tue Sun"),
        ("FRI-SUN", None, "Fri Sat Sun"),
        ("1-7", None, "Mon Tue Wed Thu Fri Sat Sun"),
    ],
)
def test_the_dialect_numbers_the_weekdays(weekday, dialect, days):
    assert weekdays_of(Cron(f"0 0 12 ? * {weekday}", dialect=dialect)) == days


def test_five_fields_are_debian_cron_in_any_dialect():
    assert weekdays_of(Cron("0 12 * * 1", dialect="quartz")) == "Mon"


def test_spring_needs_both_day_fields_to_match():
    cron = Cron("0 0 0 13 * FRI", dialect="spring")

    assert coming(cron, "2027-01-01", 2) == [at("2027-08-13"), at("2028-10-13")]


def test_a_macro_may_be_in_capitals():
    assert Cron("@DAILY").next_after(at("2027-01-01")) == at("2027-01-02")


def test_a_rare_date_is_found_across_a_century_without_a_leap_day():
    assert Cron("0 0 * 2 MON#5").next_after(at("2073-01-01")) == at("2112-02-29")


def test_years_take_lists_and_steps():
    instants = coming(Cron("0 0 0 1 1 ? 2028,2030/100"), "2027-01-01", 3)

    assert [instant.year for instant in instants] == [2028, 2030, 2130]


def test_a_fraction_of_a_second_counts():
    cron, due = Cron("* * * * * *"), at("2027-01-01T00:00:01")

    assert cron.next_after(at("2027-01-01T00:00:00.999999")) == due
    assert cron.span(at("2027-01-01"), at("2027-01-01T00:00:01.999999")) == Span(1, due, due)


@pytest.mark.parametrize("zone", ["UTC", "Pacific/Kiritimati", "Pacific/Pago_Pago"])
@pytest.mark.parametrize("expression", ["* * * * *", "30 23 * * *"])
def test_the_ends_of_the_calendar_do_not_overflow(expression, zone):
    cron = Cron(expression, zone)

    assert cron.next_after(datetime.max.replace(tzinfo=UTC)) is None
    assert cron.next_after(at("9999-12-31T23:00-12:00")) is None
    assert {instant.year for instant in cron.upcoming(at("9999-12-30"))} == {9999}
    assert cron.next_after(at("0001-01-01T00:00+14:00")).year == 1


def test_a_datetime_without_a_zone_is_refused():
    with pytest.raises(ValueError, match="has no time zone"):
        Cron("* * * * *").next_after(datetime.fromisoformat("2027-01-01"))
