import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tickwork.schedules.support import seeded
from tickwork.schedules import format_duration, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds", "compact"),
    [
        ("0", 0, "0s"),
        ("90", 90, "1m30s"),
        (" 90s ", 90, "1m30s"),
        ("10", 10, "10s"),
        ("10m", 600, "10m"),
        ("1h30m", 5_400, "1h30m"),
        ("1h 30m", 5_400, "1h30m"),
        ("1.5h", 5_400, "1h30m"),
        ("1.1h", 3_960, "1h6m"),
        ("2d", 172_800, "2d"),
        ("1w", 604_800, "7d"),
        ("500ms", 0.5, "500ms"),
        ("1m500ms", 60.5, "1m0.5s"),
    ],
)
def test_a_duration_is_read_and_written(text, seconds, compact):
    assert parse_duration(text) == seconds
    assert format_duration(seconds) == compact


@pytest.mark.parametrize(
    "text", ["", "h", "nan", "inf", "1e3", "1h30", "30m1h", "1m1m", "1M", "1 2", "²s", "٣s", "1y"]
)
def test_unreadable_text_is_refused_with_examples(text):
    with pytest.raises(ValueError, match="write it like 90s, 10m or 1h30m"):
        parse_duration(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("-5s", "negative"), ("36501d", "at most 36500d"), ("9" * 101, "at most 100 characters")],
)
def test_a_duration_out_of_range_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_duration(text)


@pytest.mark.parametrize("seconds", [-1, float("nan"), float("inf")])
def test_only_a_duration_is_formatted(seconds):
    with pytest.raises(ValueError, match="not a duration"):
        format_duration(seconds)


@seeded
@given(st.integers(0, 36_500 * 86_400 * 10**6))
def test_formatted_text_reads_back_to_the_microsecond(micros):
    assert parse_duration(format_duration(micros / 10**6)) == micros / 10**6
