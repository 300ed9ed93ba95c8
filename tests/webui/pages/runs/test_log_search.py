from datetime import timedelta

import pytest

from tests.support.domain import PaperNode, define
from tests.webui.pages.support import count_queries, start, words, write_log
from tickwork.core.db.clock import database_now
from tickwork.core.reports import log_search


@pytest.fixture
def attempt(project):
    return start(define(concurrency=None), PaperNode())[1]


def find(attempt, text, *, limit=100, **filters):
    """Every hit, however many requests that takes."""
    by, cursor, hits = log_search.LogFilter(text=text, **filters), None, []
    while True:
        found = log_search.search(attempt.run.project, by, cursor=cursor, limit=limit)
        hits += [(hit.line, hit.before + hit.match + hit.after) for hit in found.hits]
        if found.next is None:
            return hits
        cursor = str(found.next)


def test_text_is_taken_as_it_is_in_any_case(attempt):
    write_log(attempt, "100% a_b\n1000 axb\nİ GRÖSSE 😀\n\x1b[31mdisk\x1b[0m full\nc:\\d.*\n")

    assert find(attempt, "0%") == find(attempt, "A_B") == [(1, "100% a_b")]
    assert find(attempt, "grösse 😀") == [(3, "İ GRÖSSE 😀")]
    assert find(attempt, "disk full") == [(4, "disk full")]
    assert find(attempt, "\\d.*") == [(5, "c:\\d.*")]
    assert find(attempt, "grosse") == []


@pytest.mark.parametrize("bound", ["MAX_CHUNKS", "MAX_CHARACTERS", "MAX_RUNS"])
def test_looking_further_finds_each_line_once_even_across_chunks(attempt, monkeypatch, bound):
    monkeypatch.setattr(log_search, bound, 1)
    monkeypatch.setattr(log_search, "CHUNKS_AT_ONCE", 4)
    write_log(attempt, "needle 1\nneedle 2\nne", "e")
    write_log(attempt, "between\n", first=3, stream="stderr")
    write_log(attempt, "dle 3\nnee\n", "dle\n", "needle 4", first=4)
    _, later = start(attempt.run.task, PaperNode("other"))
    write_log(later, "dle\nneedle 5\nnee")
    expected = [(2, "needle 5"), (7, "needle 4"), (3, "needle 3"), (2, "needle 2"), (1, "needle 1")]

    assert find(attempt, "needle") == find(attempt, "needle", limit=1) == expected


def test_a_line_is_one_hit_however_it_is_cut(attempt):
    write_log(attempt, "error a, error b\nerror c", ", no", ", err", "or d\nerror e\n", "error f")
    lines = [(4, "error f"), (3, "error e"), (2, "error c, no, error d"), (1, "error a, error b")]

    for text in ("error", ""):
        assert find(attempt, text) == find(attempt, text, limit=1) == lines


@pytest.mark.parametrize("most_chunks", [1, 3, 10_000])
@pytest.mark.parametrize("limit", [1, 100])
def test_nor_does_the_next_page_give_it_again(attempt, monkeypatch, most_chunks, limit):
    monkeypatch.setattr(log_search, "MAX_CHUNKS", most_chunks)
    monkeypatch.setattr(log_search, "CHUNKS_AT_ONCE", 2)
    write_log(attempt, "x0\nx1 ", *"......")
    write_log(attempt, "x2 ", first=8, thread="worker")
    write_log(attempt, "x3\n", "x4\n", first=9, stream="stderr")
    write_log(attempt, "x1\n", first=11)
    write_log(attempt, "x2\n", first=12, thread="worker")

    found = find(attempt, "x", limit=limit)

    assert sorted(text[:2] for _, text in found) == ["x0", "x1", "x2", "x3", "x4"]


def test_each_filter_picks_its_lines(attempt):
    write_log(attempt, "x first\n", thread="worker")
    write_log(attempt, "x second\n", first=2)
    middle = database_now()
    attempt.chunks.update(at=middle - timedelta(microseconds=1))
    write_log(start(define("other"), PaperNode("east"))[1], "x third\n")
    older, newer = [(2, "x second"), (1, "x first")], [(1, "x third")]

    assert find(attempt, "x", task="job") == find(attempt, "x", until=middle) == older
    assert find(attempt, "x", node="east") == find(attempt, "x", since=middle) == newer
    assert find(attempt, "", thread="worker") == [(1, "x first")]


def test_the_page_links_each_hit_to_its_line_and_keeps_text_as_text(console, attempt):
    write_log(attempt, "one\n<b>two</b>\n")
    few = count_queries(console, "/runs/logs?text=two")
    for name in "abc":
        write_log(start(attempt.run.task, PaperNode(name))[1], "two\n")

    page = console.get("/runs/logs?text=two")

    assert f'href="/runs/{attempt.run_id}?attempt=1#L2"' in page.text
    assert "&lt;b&gt;<mark>two</mark>&lt;/b&gt;" in page.text
    assert "in 4 logs. There is nothing older" in words(page)
    assert count_queries(console, "/runs/logs?text=two") == few


def test_the_page_says_when_it_stopped_early(console, attempt, monkeypatch):
    monkeypatch.setattr(log_search, "MAX_CHUNKS", 1)
    write_log(attempt, "old\n", "new\n")

    page = console.get("/runs/logs?text=old")

    assert "No line matches so far" in words(page)
    assert "Older output was not searched." in words(page)
    cursor = f"0-{attempt.run_id + 1}-{attempt.pk}-2-0"
    assert f'href="?text=old&amp;cursor={cursor}">Look further' in page.text


def test_a_bad_search_is_a_message(console):
    for query in ("task=gone", "text=a&cursor=x", "since=soon", "text=" + "a" * 201):
        assert "cannot be used" in words(console.get(f"/runs/logs?{query}")), query
