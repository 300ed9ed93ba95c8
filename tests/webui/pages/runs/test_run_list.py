import csv
import io
import json
import re
from datetime import UTC, datetime

import pytest
from asgiref.sync import async_to_sync

from tests.support.domain import PaperNode, define, fresh, request_run
from tests.support.reach import reach_only
from tests.webui.pages.support import count_queries, problems, start, words
from tickwork.core.models import Run
from webui.pages.layout import PAGE_SIZE, ZONE_COOKIE
from webui.pages.runs import run_export


def listed(page):
    return [int(pk) for pk in re.findall(r'class="name" href="/runs/(\d+)"', page.text)]


def hidden_fields(page):
    return {
        name: re.findall(rf'type="hidden" name="{name}" value="(.*?)"', page.text)
        for name in ("ids", "csrfmiddlewaretoken")
    }


def failed(task, node, **fields):
    run, attempt = start(task, node)
    node.finish(attempt, exit_code=3)
    Run.objects.filter(pk=run.pk).update(count=1, **fields)
    return run


def parts_of(response):
    async def read():
        return [part async for part in response.streaming_content]

    return async_to_sync(read)()


def test_each_filter_picks_its_runs(console):
    bad = failed(define("first"), PaperNode("east"), due_at=datetime(2020, 1, 1, 15, tzinfo=UTC))
    running, _ = start(define("second"), PaperNode("west"))
    queued = request_run(bad.task)
    console.cookies[ZONE_COOKIE] = "Asia/Tokyo"

    for query, runs in {
        "task=&state=&cause=&node=&since=&until=": [queued, running, bad],
        "task=first": [queued, bad],
        "task=first&state=queued": [queued],
        "cause=exit_code": [bad],
        "node=west": [running],
        "since=2020-01-02&until=2020-01-02+00:01": [bad],
        "until=2020-01-02": [],
        "until=2020-01-02T00:00Z": [bad],
    }.items():
        assert listed(console.get(f"/runs?{query}")) == [run.pk for run in runs], query


def test_a_bad_filter_is_a_message_and_shows_no_run(console):
    run = request_run(define())

    for query, message in {
        "task=nothing": "There is no task named 'nothing'.",
        "task=%00": "There is no task named",
        "node=%F0%9F%98%80": "There is no node named",
        "state=happy": "should be 'waiting'",
        "cause=%00": "should be 'exit_code'",
        "since=01/02/2030": "Give a time such as",
        "until=0001-01-01": "The year must be",
        "since=2030-01-02&until=2030-01-01": "The end must come after the start.",
        "parent=" + "9" * 30: "less than or equal",
        "stat=failed": "There is no filter named 'stat'.",
        "state=failed&state=": "more than once",
    }.items():
        page = console.get(f"/runs?{query}")
        assert message in words(page), query
        assert listed(page) == []
    assert console.get("/runs/export?state=happy").status_code == 422
    assert console.post("/runs/stop/review?state=happy", {"all": "on"}).status_code == 302
    assert fresh(run).state == "queued"


@pytest.mark.parametrize("query", ["cause=exit_code", "until=2030-01-01&cause=exit_code"])
def test_a_filter_looks_only_so_far_and_says_so(console, monkeypatch, query):
    reach_only(monkeypatch, 2)
    old = failed(define(), PaperNode())
    newer = [request_run(old.task) for _ in range(3)]

    page = console.get(f"/runs?{query}")
    assert "No run matches so far" in words(page)
    assert f'cursor={newer[1].pk}">Look further' in page.text
    page = console.get(f"/runs?{query}&cursor={newer[1].pk}")
    assert listed(page) == [old.pk]
    assert "Look further" not in page.text


def test_a_short_period_is_found_however_old_it_is(console, monkeypatch):
    reach_only(monkeypatch, 2)
    old = failed(define(), PaperNode(), due_at=datetime(2020, 1, 1, tzinfo=UTC))
    for _ in range(3):
        request_run(old.task)

    assert listed(console.get("/runs?until=2021-01-01")) == [old.pk]


def test_history_is_paged_and_keeps_its_filter(console):
    task = define()
    runs = [request_run(task).pk for _ in range(2)]  # One is ready, and one behind its limit.
    few = count_queries(console, "/runs?task=job&since=2020-01-01")
    runs += [request_run(task).pk for _ in range(PAGE_SIZE - 1)]

    assert count_queries(console, "/runs?task=job&since=2020-01-01") == few
    for query in ("task=job", "since=2020-01-01"):
        page = console.get(f"/runs?{query}&cursor=junk")
        assert listed(page) == runs[:0:-1]
        assert f'href="?{query}&amp;cursor={runs[1]}">Older' in page.text
        assert listed(console.get(f"/runs?{query}&cursor={runs[1]}")) == runs[:1]


def test_stopping_many_says_what_it_will_do_and_what_it_did(console):
    ended = failed(define(), PaperNode())
    queued, unticked = request_run(ended.task), request_run(ended.task)

    review = console.post("/runs/stop/review", {"ids": [ended.pk, queued.pk]})
    assert "Stop 1 run?" in words(review)
    assert f"Run {ended.pk} has already ended." in words(review)
    assert fresh(queued).state == "queued"
    assert "Told 1 run to stop" in words(console.post("/runs/stop", hidden_fields(review)))
    assert [fresh(run).state for run in (queued, unticked)] == ["stopped", "queued"]


def test_a_rerun_of_all_that_match_happens_once_if_sent_twice(console):
    task, node = define(), PaperNode()
    runs = [failed(task, node), failed(task, node)]
    review = console.post("/runs/rerun/review?state=failed", {"all": "on"})
    failed(task, node)

    for _ in range(2):
        assert "Queued 2 runs again" in words(console.post("/runs/rerun", hidden_fields(review)))
    again = Run.objects.filter(state="queued").order_by("pk")
    assert [run.due_at for run in again] == [run.due_at for run in runs]


def test_a_bad_choice_of_runs_is_refused(console):
    for ids, message in [([], "Tick the runs"), (["x"], "valid integer"), ([10**9], "no run")]:
        sent = {"ids": ids, "next": "/runs"}
        assert message in words(console.post("/runs/stop/review", sent, follow=True))


def test_the_export_keeps_a_spreadsheet_from_rounding_a_shards_ids():
    cells = [run_export._cell(run_export._id(pk), UTC) for pk in (None, 7, 1_003_000_000_000_042)]
    assert cells == [None, 7, "'1003000000000042"]


def test_the_export_streams_the_filtered_runs(console, monkeypatch):
    monkeypatch.setattr(run_export, "BATCH", 1)
    task, node = define("007"), PaperNode()
    reason, due = '=1+1, "Größe"\n日本語', datetime(2020, 1, 1, tzinfo=UTC)
    runs = [failed(task, node, reason=reason, due_at=due, params={"a": "é"}) for _ in range(2)]
    request_run(task)
    console.cookies[ZONE_COOKIE] = "Asia/Tokyo"

    parts = parts_of(console.get("/runs/export?state=failed"))

    assert len(parts) == 3
    assert parts[0].startswith(b"\xef\xbb\xbf")
    rows = list(csv.DictReader(io.StringIO(b"".join(parts).decode("utf-8-sig"), newline="")))
    assert [int(row["id"]) for row in rows] == [runs[1].pk, runs[0].pk]
    assert {
        "task": "'007",
        "reason": f"'{reason}",
        "due_at": "2020-01-01T09:00:00+09:00",
        "node": "node-1",
        "exit_code": "3",
        "params": '{"a": "é"}',
    }.items() <= rows[0].items()


def test_only_text_that_a_spreadsheet_would_change_is_marked():
    formulas = ["=A1", "+1", "-1", "@A1", "\t=A1", " =A1", "\r=A1", "'kept"]
    values = ["007", "1e5", "1-2", "2030-01-31", "(5)", "$5", "TRUE", "mar-1", "SEPT2", "May 5"]
    for text in formulas + values:
        assert run_export.as_text(text) == f"'{text}"
    for text in ["", "backup", "node-1", "marketing", "Größe", '{"a": 1}']:
        assert run_export.as_text(text) == text


def test_a_one_off_run_gets_its_options_and_is_queued_once(console):
    before = request_run(define())
    console.cookies[ZONE_COOKIE] = "Asia/Tokyo"
    form = hidden_fields(console.get("/runs/new")) | {
        "command": "echo a\r\necho b",
        "params": "zip=007",
        "priority": "9",
        "timeout": "5m",
        "not_before": "2040-01-01 09:00",
        "after": f"#{before.pk}",
    }

    assert console.post("/runs/new", form).url == console.post("/runs/new", form).url
    run = Run.objects.get(task=None)
    spec = run.definition.spec
    assert (spec.command, spec.priority, spec.timeout) == ("echo a\necho b", 9, 300)
    assert (run.state, run.params, run.requested_by) == ("waiting", {"zip": "007"}, "ada")
    assert run.not_before == datetime(2040, 1, 1, tzinfo=UTC)
    assert console.post("/runs/new", form | {"command": "date"}).url != f"/runs/{run.pk}"


def test_a_bad_one_off_run_marks_its_field(console):
    for field, text in {
        "command": " ",
        "timeout": "soon",
        "after": "999999",
        "secrets": "X",
    }.items():
        assert list(problems(console.post("/runs/new", {"command": "date", field: text}))) == [
            field
        ]
    assert list(problems(console.post("/runs/new", {"kind": "script"}))) == ["script"]
    assert not Run.objects.exists()


def test_a_pasted_batch_is_queued_whole_or_not_at_all(console):
    define()
    good = [{"task": "job"}, {"command": "date"}]

    def paste(text):
        return console.post("/runs/new", {"kind": "json", "json": text}, follow=True)

    for text, message in {
        json.dumps({"runs": [*good, {"task": "gone"}]}): "Item 3",
        '{"task": "gone"}': "no task named 'gone'",
        '{"command": ': "not JSON",
        "7": "Give a JSON object",
    }.items():
        assert message in problems(paste(text))["json"]
    assert not Run.objects.exists()
    assert "Queued 2 runs" in words(paste(json.dumps(good)))
    assert Run.objects.count() == 2
