from dataclasses import replace

import pytest
from django.conf import settings

from tests.support.plans import rows_read
from tests.tickwork.core.support import START, at, crash, define, start
from tickwork.core.gateway import nodes
from tickwork.core.logs import logs
from tickwork.core.models import Attempt, LogChunk
from tickwork.core.reports.statistics import rolling


@pytest.fixture
def attempt(node):
    return start(node, define())


def ship(token, texts, offset=0):
    cursor = logs.cursor_of("journal")
    cursor.offset = offset
    pieces = [
        logs.Piece(token=token, seq=seq, at=START, stream="stdout", thread="t" * 500, text=text)
        for seq, text in texts.items()
    ]
    logs.ship(pieces, cursor)


def text_of(attempt):
    return "".join(logs.pages(attempt.pk))


def is_complete(attempt):
    return Attempt.objects.with_log_complete().get(pk=attempt.pk).log_complete


def test_output_is_read_back_whole_and_in_order(attempt):
    texts = {seq: f"{seq} 🕰 \0 \x1b[31m '\\ %s\r\n" for seq in range(1, 151)}
    ship(attempt.token, dict(reversed(texts.items())))
    assert text_of(attempt) == "".join(texts.values())
    assert [chunk.seq for chunk in logs.read(attempt.pk, after=147, limit=2)] == [148, 149]


def test_shipping_twice_stores_once_and_moves_the_cursor(attempt):
    ship(attempt.token, {1: "a", 2: "b"}, offset=10)
    ship(attempt.token, {2: "b", 3: "c"}, offset=20)
    assert (text_of(attempt), logs.cursor_of("journal").offset) == ("abc", 20)


def test_output_of_an_unknown_attempt_does_not_hold_up_the_journal(project):
    ship("0" * 32, {1: "lost"}, offset=5)
    assert logs.cursor_of("journal").offset == 5


def test_a_log_is_complete_when_its_result_and_last_chunk_are_in(node, attempt):
    ship(attempt.token, {1: "a"})
    assert not is_complete(attempt)
    assert logs.lacking_results([attempt.token]) == {attempt.token}
    node.finish(attempt, log_chunks=2, now=at(1))
    assert not is_complete(attempt)
    assert logs.lacking_results([attempt.token]) == set()
    ship(attempt.token, {2: "b"})
    assert is_complete(attempt)


def test_a_last_notice_waits_for_the_output_before_it(node, attempt):
    node.finish(attempt, log_chunks=1, last_notice="[disk full]", now=at(1))
    assert (text_of(attempt), is_complete(attempt)) == ("", False)
    ship(attempt.token, {1: "a"})
    assert (text_of(attempt), is_complete(attempt)) == ("a[disk full]", True)


@pytest.mark.parametrize("is_counted", [False, True])
def test_a_crashed_attempts_late_output_is_kept_until_its_node_seals_it(node, attempt, is_counted):
    crash(node)
    if is_counted:
        rolling.roll_up(at(60))
    ship(attempt.token, {1: "late"})
    assert not is_complete(attempt)
    logs.seal(node.session_id.node_id)
    assert (text_of(attempt), is_complete(attempt)) == ("late", True)


def rejoin(node, site):
    crash(node)
    again = replace(node.registration, session="next", site=site, is_journal_shipped=True)
    nodes.join(node.name, again, settings.TICKWORK_TIMING, at(3600))


@pytest.mark.parametrize(
    ("shipped", "result", "text"),
    [
        ({}, {"log_chunks": 1}, logs.LOST),
        ({1: "a"}, {"log_chunks": 4}, f"a\n{logs.LOST}"),
        ({1: "a\n"}, {"log_chunks": 2, "last_notice": "[full]"}, f"a\n{logs.LOST}[full]"),
        ({1: "a", 2: "b"}, {"log_chunks": 2}, "ab"),
    ],
)
def test_output_that_a_power_cut_lost_is_marked_as_missing(node, attempt, shipped, result, text):
    ship(attempt.token, shipped)
    node.finish(attempt, now=at(1), **result)
    rejoin(node, site=f"{node.registration.site}:another-boot")
    assert (text_of(attempt), is_complete(attempt)) == (text, True)


def test_output_may_still_arrive_from_a_machine_whose_name_another_has_taken(node, attempt):
    node.finish(attempt, log_chunks=1, now=at(1))
    rejoin(node, site="another-journal:boot")
    assert not is_complete(attempt)
    ship(attempt.token, {1: "late"})
    assert (text_of(attempt), is_complete(attempt)) == ("late", True)


@pytest.mark.mysql
@pytest.mark.parametrize("log_count", [1, 3])
def test_shipping_counts_lines_on_without_reading_the_stored_output(node, log_count):
    tokens = [start(node, define(f"job-{number}")).token for number in range(log_count)]
    line = {"at": START, "stream": "stdout", "thread": "", "text": "line\n"}

    def ship_to_each(seqs):
        pieces = [logs.Piece(token=token, seq=seq, **line) for token in tokens for seq in seqs]
        logs.ship(pieces, logs.cursor_of("journal"))

    ship_to_each(range(1, 301))
    before = rows_read()
    ship_to_each([301])

    assert rows_read() - before < 100
    assert [chunk.lines_so_far for chunk in LogChunk.objects.filter(seq=301)] == [301] * log_count
