"""A number keeps its digits on its way into JSON data."""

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


@pytest.mark.parametrize("text", ["", ".", "NaN", "1e999"])
def test_what_json_cannot_hold_fails_the_run(text):
    with pytest.raises(Failure, match="N is not JSON"):
        fill_json("${N:json}", {"N": text})
