from collections import defaultdict
from datetime import UTC, datetime, timedelta

import holidays
import pytest

from tests.support.domain import define, fresh
from tickwork.core.definitions import calendars, holiday_coverage
from tickwork.core.models import Alert
from tickwork.core.planning import planning
from tickwork.core.reports import diagnosis
from tickwork.core.submitting import backfill
from tickwork.schedules.public_holidays import known_years

LAST = known_years("LK", None)[-1]
END = datetime(LAST + 1, 1, 1, tzinfo=UTC)
DAY = timedelta(days=1)
KNOWN = f"Holidays are known for LK from 2003 to {LAST}."


def save(project, country):
    data = {"name": "closed", "holidays": [{"country": country}]}
    return calendars.save(project, data, by="ann", now=END - 100 * DAY)[0]


@pytest.mark.parametrize(
    ("place", "first", "last"),
    [
        (("LK", None), 2003, 2027),
        (("IN", "MH"), 2001, 2035),
        (("IN", "SK"), 2001, 2032),
        (("NZ", None), 1894, 2052),
        (("US", "CA"), 1777, 2035),
        (("US", "NY"), 1777, 2099),
    ],
)
def test_the_years_of_the_locked_release(place, first, last):
    assert known_years(*place) == range(first, last + 1)


@pytest.mark.filterwarnings("ignore:Requested Holidays")
def test_no_country_loses_a_regular_holiday_within_its_years():
    """After an upgrade of the package, this names what `_TABLED` lacks."""
    lost = []
    for country in holidays.list_supported_countries(include_aliases=False):
        last = known_years(country, None)[-1]
        early, late = {2029, 2030, 2031}, set(range(last - 4, last + 1))
        days = holidays.country_holidays(
            country, years=early | late, observed=False, language="en_US"
        )
        years = defaultdict(set)
        for day in days:
            for name in days.get_list(day):
                years[name.replace(" (estimated)", "")].add(day.year)
        lost += [(country, name) for name, own in years.items() if early <= own and not own & late]
    assert lost == []


def test_the_end_of_the_holidays_is_alerted_ahead_and_the_task_goes_on(project):
    assert holiday_coverage.describe(save(project, "LK")) == KNOWN
    task = define(cron="0 12 * * *", calendars=["closed"], now=END)
    define(
        "ending", cron="0 12 * * *", calendars=["closed"], end_at=END - 9 * DAY, now=END - 40 * DAY
    )
    holiday_coverage.note_running_out(END - 31 * DAY)
    assert not Alert.objects.exists()
    assert list(holiday_coverage.findings(END - 31 * DAY)) == [("ok", KNOWN, None)]

    holiday_coverage.note_running_out(END - 29 * DAY)
    alert = Alert.objects.get(event="holidays_end")
    assert alert.summary.startswith(f"The calendar closed lacks holidays of LK after {LAST}")
    assert [case["task"] for case in alert.cases] == ["job"]
    assert next(holiday_coverage.findings(END - 29 * DAY))[0] == "warning"
    assert KNOWN in diagnosis.diagnose(task, END).outlook
    planning.plan_due(END + DAY / 2)
    assert task.runs.get().state == "queued"

    save(project, "DE")
    holiday_coverage.note_running_out(END + DAY)
    assert not fresh(alert).ongoing


@pytest.mark.parametrize(("year", "is_known"), [(2002, False), (2003, True), (LAST + 1, False)])
def test_a_backfill_beyond_the_holidays_warns(project, year, is_known):
    save(project, "LK")
    define(cron="0 12 * * *", calendars=["closed"], now=END)
    asked = backfill.BackfillRequest(start=f"{year}-01-01", end=f"{year}-01-03")
    warning = backfill.preview(project, "job", asked, now=END + 9 * DAY).warning
    records, _ = backfill.start(project, "job", asked, by="ann", now=END + 9 * DAY)
    expected = "" if is_known else f"{KNOWN} In other years, runs may fall on holidays."
    assert warning == backfill.warning_of(records) == expected
