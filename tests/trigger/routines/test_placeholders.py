"""A number keeps its digits on its way into JSON data."""

from datetime import UTC, datetime

import pytest

from trigger.routines.placeholders import fill_data, fill_json
from trigger.routines.program import Failure


@pytest.mark.parametrize(
    ("text", "sent", "value"),
    [
        ("100", "100", 100),
        ("19.90", "19.90", 19.9),
        ("01067", "1067", 1067),
        ("+.50", "0.50", 0.5),
        ("0", "0", 0),
        ('{"a": [0.00001]}', '{"a": [0.00001]}', {"a": [0.00001]}),
        ("12345678901234567.89", "12345678901234567.89", "12345678901234567.89"),
    ],
)
def test_a_value_read_as_json_is_never_rounded(text, sent, value):
    assert fill_json(["${N:json}"], {"N": text}) == f"[{sent}]"
    assert fill_data(["${N:json}"], {"N": text}) == [value]


@pytest.mark.parametrize(
    "text",
    [
        *("2030-01-02", "20300102", "2030-W01", "2030-W01-3T04", "2030-01-02 03:04"),
        *("2030-01-02T03:04:05Z", "2030-01-02T03:04:05,1234567-03:30", "20300102T030405.5+0100"),
        "2030-01-02 03:04:05 +02",
    ],
)
def test_a_time_is_read_as_the_newest_python_reads_it(text):
    expected = datetime.fromisoformat(text)
    assert fill_data("${T:time}", {"T": text}) == expected.replace(tzinfo=expected.tzinfo or UTC)


@pytest.mark.parametrize("text", ["", "2030-02-30", "2030-01-02T25:00", "2030-01-02T03:04+25:00"])
def test_what_is_no_time_fails_the_run(text):
    with pytest.raises(Failure, match="T is not an ISO 8601 time"):
        fill_data("${T:time}", {"T": text})


@pytest.mark.parametrize("text", ["", ".", "NaN", "1e999"])
def test_what_json_cannot_hold_fails_the_run(text):
    with pytest.raises(Failure, match="N is not JSON"):
        fill_json("${N:json}", {"N": text})
