from datetime import timedelta

import pytest

from tests.support.domain import PaperNode, define, request_run
from tests.webui.api.support import P, fields_at_fault
from tickwork.core.db.clock import database_now
from tickwork.core.reports.statistics import rolling


def test_statistics_and_rankings(api):
    node, began = PaperNode(), database_now() - timedelta(minutes=5)
    for name, seconds, code in [("slow", 100, 0), ("flaky", 1, 0), ("flaky", 1, 1)]:
        request_run(define(name), now=began)
        ended = began + timedelta(seconds=seconds)
        node.finish(*node.claim(now=began), exit_code=code, now=ended)
    rolling.roll_up(database_now())

    whole, slow = api.get(f"{P}/statistics"), api.get(f"{P}/statistics?task=slow")

    assert whole["total"]["executions"] == {"succeeded": 2, "failed": 1, "crashed": 0, "stopped": 0}
    assert whole["total"]["causes"] == {"exit_code": 1}
    assert whole["step"] == 3600
    assert sum(point["figures"]["busy_seconds"] for point in whole["points"]) == pytest.approx(102)
    assert slow["total"]["duration"]["p95"] == pytest.approx(100, rel=0.02)
    for query, names in {
        "": ["flaky", "slow"],
        "order=slowest&limit=1": ["slow"],
        "order=flakiest": ["flaky"],
        "by=node": ["node-1"],
        "by=group": ["default"],
    }.items():
        ranking = api.get(f"{P}/statistics/ranking?{query}")
        assert [item["name"] for item in ranking["items"]] == names


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("?since=2030-01-01T00:00:00", "since"),
        ("?since=1999-01-01T00:00:00Z", "since"),
        ("?until=0001-01-01T00:00:00Z", "until"),
        ("?task=a&group=b", "group"),
        ("/ranking?order=best", "order"),
        ("/ranking?limit=101", "limit"),
    ],
)
def test_a_bad_query_names_its_field(api, query, field):
    assert list(fields_at_fault(api.send("GET", f"{P}/statistics{query}"), 422)) == [field]
