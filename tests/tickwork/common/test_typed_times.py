from datetime import date

import pytest

from tickwork.common.typed_times import read_time

TODAY = date(2026, 12, 30)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("2026-12-31 2:00", "2026-12-31T02:00:00"),
        (" 2026-1-5\u00a0 2:00:07 ", "2026-01-05T02:00:07"),
        ("2026-12-31T2:00Z", "2026-12-31T02:00:00+00:00"),
        ("2026/12/31 2pm", "2026-12-31T14:00:00"),
        ("31.12.2026", "2026-12-31T00:00:00"),
        ("Dec 31, 2026, 12:30\u202fAM", "2026-12-31T00:30:00"),
        ("31 December 2026 at 2:00 UTC", "2026-12-31T02:00:00+00:00"),
        ("Thu 31 Dec 2026, 02:00", "2026-12-31T02:00:00"),
        ("2026-12-31 2:00 -05:00", "2026-12-31T02:00:00-05:00"),
        ("2026-12-31 02:00:00 America/New_York", "2026-12-31T02:00:00-05:00"),
        ("31 Dec, 02:00:07", "2026-12-31T02:00:07"),
        ("Tomorrow 9 am", "2026-12-31T09:00:00"),
        ("yesterday", "2026-12-29T00:00:00"),
        ("14:00", "2026-12-30T14:00:00"),
    ],
)
def test_a_time_is_read_as_it_is_meant(text, meant):
    assert read_time(text, TODAY).isoformat() == meant


@pytest.mark.parametrize(
    "text",
    [
        *("", "5", "soon", "01/02/2030", "31.12.26", "2026-02-30 2:00", "2026-12-31 24:30"),
        *("2026-12-31 14:00 pm", "2026-12-31 2:00 CST", "2026-12-31 2:00 UTC+2", "9" * 10_000),
    ],
)
def test_what_is_no_time_or_could_be_two_is_refused(text):
    assert read_time(text, TODAY) is None


@pytest.mark.parametrize("text", ["14:00", "tomorrow", "31 Dec 14:00"])
def test_a_file_or_a_program_must_give_the_whole_day(text):
    assert read_time(text) is None
