"""The Statistics and Forecast pages, and their charts."""

import re
from datetime import timedelta

import pytest

from tests.support.domain import PaperNode, define, request_run
from tests.webui.pages.support import count_queries, words
from tickwork.core.db.clock import database_now
from tickwork.core.reports.statistics import rolling
from webui.pages.widgets import charts


def execute(node, task, *codes, seconds=10):
    began = database_now() - timedelta(minutes=5)
    for code in codes:
        request_run(task, now=began)
        [attempt] = node.claim(now=began)
        node.finish(attempt, exit_code=code, now=began + timedelta(seconds=seconds))
    rolling.roll_up(database_now())


def test_empty_pages_say_what_will_fill_them(console):
    assert "start tickwork monitor" in words(console.get("/statistics"))
    assert "Nothing is due in the next 6h" in words(console.get("/forecast"))


@pytest.mark.parametrize("last", ["15m", "24h", "1y"])
def test_statistics_show_the_whole_and_each_part(console, last):
    node = PaperNode()
    execute(node, define("flaky"), 0, 1, 0)
    execute(node, define("steady"), 0)

    def shown(**query):
        return words(console.get("/statistics", {"last": last, **query}))

    whole = shown()
    assert "Executions 4 busy for 40s in all Failed or crashed 25%" in whole
    assert "Failures by cause Exit code 1" in whole
    assert "flaky 33.3% fail" in whole
    assert re.search(r"Task steady .* Executions 1 busy", shown(task="steady"))
    assert "Executions 4" in shown(node="node-1")
    assert "Executions 4" in shown(group="default")
    assert "Nothing ran in this period" in shown(task="other")


def test_a_chosen_period_is_read_in_the_viewers_zone(console):
    console.cookies["tickwork_zone"] = "Asia/Tokyo"

    page = console.get("/statistics?since=2100-01-01T09:00&until=2100-01-01T10:00")

    assert 'datetime="2100-01-01T00:00:00+00:00"' in page.text


@pytest.mark.parametrize(
    ("query", "problem"),
    [
        ("since=soon", "From: Give a time such as"),
        ("until=0001-01-01", "To: The year must be"),
        ("since=2030-01-02&until=2030-01-01", "The end must come after the start"),
        ("list=all", "There is no count named 'all'"),
        ("last=ever", "Choose one of 15m"),
        ("task=a&node=b", "Give only one of"),
        ("task=<b>%00", "Task: Use 1 to 128"),
    ],
)
def test_a_bad_filter_is_explained(console, query, problem):
    page = console.get(f"/statistics?{query}")

    assert page.status_code == 422
    assert problem in words(page)
    assert "<b>" not in page.text


def test_the_forecast_shows_pile_ups_overlaps_and_what_it_left_out(console):
    execute(PaperNode(slots=1), define("slow", every="1m"), 0, seconds=100)
    define("new", every="1m")
    define("paused", every="1m", paused=True)

    shown = words(console.get("/forecast?next=1h"))

    assert "Group default Runs pile up" in shown
    assert "It has 1 slot. The peak is 2 runs" in shown
    assert re.search(r"slow .*Will overlap itself .* due times are skipped", shown)
    assert "1 task paused" in shown
    assert "The real duration of 1 task" in shown


@pytest.mark.parametrize("path", ["/statistics", "/statistics?task=job-0", "/forecast"])
def test_the_number_of_queries_is_fixed(console, path):
    node, counts = PaperNode(), []
    for numbers in (range(1), range(1, 8)):
        for number in numbers:
            task = define(f"job-{number}", every="10m", jitter=5)
            execute(node, task, 0, 1)
            request_run(task)
            node.claim()
        counts.append(count_queries(console, path))

    assert counts[0] == counts[1]


def test_bars_are_stacked_to_scale_and_text_stays_text():
    series = [
        charts.Series("<i>", [3, None], "succeeded"),
        charts.Series("Failed", [1, 0], "failed"),
    ]

    drawn = charts.bars('"><b>', ["<u>", "Tue"], series)

    marks = re.findall(r'class="bar (\w+)" x="[\d.]+%" y="([\d.]+)%" \S+ height="([\d.]+)%"', drawn)
    assert marks == [("succeeded", "25.00", "75.00"), ("failed", "0.00", "25.00")]
    assert not re.search("<[ibu]>", drawn)


def test_a_line_breaks_at_a_gap_and_a_lone_value_is_a_dot():
    drawn = charts.lines("Title", list("abcd"), [charts.Series("p50", [0, 4, None, 2])])

    assert 'd="M12.50 100.00L37.50 0.00M87.50 50.00"' in drawn
    assert 'd="M87.50 50.00h0"' in drawn
