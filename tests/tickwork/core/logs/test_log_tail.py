import itertools
import random
import re

import pytest

from tests.tickwork.core.support import START, at, define, start
from tickwork.core.logs import log_tail, logs
from tickwork.core.logs.log_tail import Filter, Place


@pytest.fixture
def attempt(node):
    return start(node, define())


def ship(attempt, *texts, first=1, stream="stdout", thread=""):
    common = {"token": attempt.token, "at": START, "stream": stream, "thread": thread}
    pieces = [logs.Piece(seq=seq, text=text, **common) for seq, text in enumerate(texts, first)]
    logs.ship(pieces, logs.cursor_of("journal"))


def as_lines(fragments):
    lines = {}
    for fragment in fragments:
        lines[fragment.line] = lines.get(fragment.line, "") + fragment.text
    return lines


def read_forwards(log, only=log_tail.EVERYTHING):
    excerpts = [log_tail.read_after(log, log_tail.START, only)]
    while not excerpts[-1].is_last:
        excerpts.append(log_tail.read_after(log, excerpts[-1].end, only))
    return as_lines(fragment for excerpt in excerpts for fragment in excerpt.fragments)


def read_backwards(log, only=log_tail.EVERYTHING):
    excerpts = [log_tail.read_before(log, log.end, only)]
    while not excerpts[0].is_last:
        excerpts.insert(0, log_tail.read_before(log, excerpts[0].start, only))
    return as_lines(fragment for excerpt in excerpts for fragment in excerpt.fragments)


@pytest.mark.parametrize("seed", range(4))
def test_lines_are_those_of_the_download_however_it_is_cut(node, attempt, monkeypatch, seed):
    monkeypatch.setattr(log_tail, "MAX_FRAGMENTS", 7)
    monkeypatch.setattr(log_tail, "MAX_CHUNKS_SCANNED", 10)
    chance = random.Random(seed)
    whole = "".join(chance.choices(["\n", "Needle", "é🕰", "\r", "x "], [4, 1, 2, 1, 2], k=400))
    cuts = [0, *sorted(chance.sample(range(1, len(whole)), 50)), len(whole)]
    texts = [whole[begin:end] for begin, end in itertools.pairwise(cuts)]
    for first in range(0, len(texts), 5):  # Each batch repeats a part of the one before.
        ship(attempt, *texts[first : first + 8], first=first + 1)
    node.finish(attempt, log_chunks=len(texts), now=at(1))
    parts = whole.split("\n")
    lines = dict(enumerate(filter(None, [f"{part}\n" for part in parts[:-1]] + parts[-1:]), 1))

    log = log_tail.measure(attempt.pk)

    assert (log.lines, log.state) == (len(lines), "complete")
    assert read_forwards(log) == read_backwards(log) == lines
    found = {number: line for number, line in lines.items() if "Needle" in line}
    only = Filter(text="nEEdle")
    assert read_forwards(log, only) == read_backwards(log, only) == found
    for number in (1, len(lines), *chance.sample(sorted(lines), 10)):
        excerpt = log_tail.read_after(log, log_tail.place_of(log, number))
        assert next(iter(as_lines(excerpt.fragments).items())) == (number, lines[number])
    assert log_tail.place_of(log, len(lines) + 1) == log.end


def test_a_live_log_is_followed_in_longer_steps_than_it_is_browsed(node, attempt):
    ship(attempt, *["line\n" * 500] * 3)
    live = log_tail.measure(attempt.pk)
    node.finish(attempt, log_chunks=3, now=at(1))
    excerpts = [
        log_tail.read_after(live, log_tail.START),
        log_tail.read_before(live, live.end),
        log_tail.read_after(log_tail.measure(attempt.pk), log_tail.START),
    ]
    assert [len(excerpt.fragments) for excerpt in excerpts] == [1000, 200, 200]


def test_filters_keep_the_numbers_and_a_search_sees_through_colours(attempt):
    ship(attempt, "one\n", "\x1b[1mdisk\x1b[0m full\n")
    ship(attempt, "oops\n", first=3, stream="stderr")
    ship(attempt, "loaded\n", first=4, stream="stderr", thread="loader")
    log = log_tail.measure(attempt.pk)

    assert read_forwards(log, Filter(stream="stderr")) == {3: "oops\n", 4: "loaded\n"}
    assert read_backwards(log, Filter(thread="loader")) == {4: "loaded\n"}
    assert list(read_forwards(log, Filter(text="disk full"))) == [2]
    assert log_tail.threads(log) == ["loader"]


def test_a_search_sees_through_a_link_as_the_page_does(attempt):
    ship(attempt, "see \x1b]8;;https://ci.invalid\x1b\\the report\x1b]8;;\x1b\\ now\n")
    log = log_tail.measure(attempt.pk)

    assert list(read_forwards(log, Filter(text="see the report now"))) == [1]
    assert not read_forwards(log, Filter(text="ci.invalid"))


def test_a_live_search_finds_a_line_that_arrives_in_halves(attempt):
    only = Filter(text="error")
    ship(attempt, "fine\nan err")
    first = log_tail.read_after(log_tail.measure(attempt.pk), log_tail.START, only)
    ship(attempt, "or\n", first=2)

    second = log_tail.read_after(log_tail.measure(attempt.pk), first.end, only)

    assert as_lines(first.fragments + second.fragments) == {2: "an error\n"}


def test_an_endless_line_is_read_in_parts(attempt, monkeypatch):
    monkeypatch.setattr(log_tail, "MAX_CHARACTERS", 100)
    ship(attempt, *["x" * 40] * 30, "\n")
    log = log_tail.measure(attempt.pk)

    for only in (log_tail.EVERYTHING, Filter(text="xx")):
        assert len(log_tail.read_after(log, log_tail.START, only).fragments) == 3
    assert read_backwards(log) == {1: "x" * 1200 + "\n"}


def test_a_last_notice_waits_for_the_output_before_it(node, attempt):
    node.finish(attempt, log_chunks=1, last_notice="\nThe disk was full.\n", now=at(1))
    assert log_tail.measure(attempt.pk) == log_tail.Extent(attempt.pk, 0, 0, "pending")

    ship(attempt, "one\ntwo")

    log = log_tail.measure(attempt.pk)
    assert log.state == "complete"
    assert read_backwards(log) == {1: "one\n", 2: "two\n", 3: "The disk was full.\n"}
    assert log_tail.place_of(log, 3) == (2, 1)


def text_by_line(fragments):
    """As the page reads them."""
    lines = {}
    for fragment in fragments:
        for line, text in enumerate(re.findall(r".*\n|.+", fragment.text), fragment.line):
            lines[line] = lines.get(line, "") + text
    return lines


@pytest.mark.parametrize("only", [Filter(), Filter(stream="stderr"), Filter(thread="loader")])
def test_the_newest_chunks_read_as_the_database_does(attempt, monkeypatch, only):
    monkeypatch.setattr(log_tail, "MAX_FRAGMENTS_TO_KEEP_UP", 12)
    chance, place, followed = random.Random(0), log_tail.START, []
    for seq in range(1, 41):
        text = "".join(chance.choices(["\n", "é🕰", "\r", "\0"], k=chance.randrange(9)))
        stream, thread = chance.choice(["stdout", "stderr"]), chance.choice(["", "loader"])
        ship(attempt, text, first=seq, stream=stream, thread=thread)
        if seq % 10 == 0:
            log = log_tail.measure_all({attempt.pk: place.seq})[attempt.pk]
            while place < log.end:
                excerpt = log_tail.read_newest(log, place, only)
                assert excerpt.is_last == (excerpt.end == log.end)
                assert sum(each.text.count("\n") for each in excerpt.fragments) <= 12
                followed, place = followed + excerpt.fragments, excerpt.end

    assert log == log_tail.measure(attempt.pk)
    assert text_by_line(followed) == read_forwards(log, only) != {}


def test_what_the_newest_chunks_cannot_answer_is_left_to_the_database(attempt):
    ship(attempt, *["line\n"] * 20, "\n" * 2000)
    log = log_tail.measure_all({attempt.pk: 1})[attempt.pk]

    assert log_tail.read_newest(log, Place(6)).end == Place(21)
    for place in (Place(5), Place(6, 2), Place(21), Place(23)):
        assert log_tail.read_newest(log, place) is None
    assert log_tail.read_newest(log, Place(6), Filter(text="line")) is None


def test_many_logs_are_measured_in_two_statements(node, django_assert_num_queries):
    attempts = [start(node, define(f"job-{number}")) for number in range(3)]
    for count, attempt in enumerate(attempts):
        ship(attempt, *["line\n"] * count)

    with django_assert_num_queries(2):
        found = log_tail.measure_all({0: None} | {attempt.pk: 1 for attempt in attempts})

    sizes = [(log.lines, log.state) for log in found.values()]
    assert sizes == [(0, "complete"), (0, "live"), (1, "live"), (2, "live")]
