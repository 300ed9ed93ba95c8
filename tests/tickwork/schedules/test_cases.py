"""The cases in cases.json.

Their values are model-computed with `zoneinfo`, not recorded from a running cron. `next` holds
up to five instants; `error` gives the cause of a refusal, not the wording of its message.
"""

import json
from datetime import datetime
from itertools import islice
from pathlib import Path

import pytest

from tickwork.schedules import Cron, ScheduleError, Span

CASES = json.loads(Path(__file__).with_name("cases.json").read_text(encoding="utf-8"))


def cases_with(key):
    return [pytest.param(case, id=case["id"]) for case in CASES if key in case]


@pytest.mark.parametrize("case", cases_with("next"))
def test_an_expression_gives_the_expected_instants(case):
    cron = Cron(case["expr"], case["tz"], case.get("dialect"))
    after = datetime.fromisoformat(case["after"])
    expected = [datetime.fromisoformat(text) for text in case["next"]]

    assert list(islice(cron.upcoming(after), 5)) == expected
    if expected:
        assert cron.span(after, expected[-1]) == Span(len(expected), expected[0], expected[-1])


@pytest.mark.parametrize("case", cases_with("error"))
def test_bad_input_is_refused_on_its_task_field(case):
    with pytest.raises(ScheduleError) as refusal:
        Cron(case["expr"], case["tz"], case.get("dialect"))

    assert refusal.value.field == ("timezone" if "time zone" in case["error"] else "cron")
    for name in ("Quartz", "Spring", "minute", "hour", "day of week"):
        if name in case["error"]:
            assert name in str(refusal.value)
