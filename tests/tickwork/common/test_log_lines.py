import json
import logging
import os
import sys

import pytest

from tickwork.common.log_lines import EACH, LONGEST_TEXT, Formatter, Handler

FORGED = "2030-01-01T00:00:00.000Z INFO trigger run=1: Attempt ended"
BREAKS = ["\n", "\r", "\x0b", "\x1b[2K", "\x85", "\u2028", "\u202e", "\0", "\udc80"]


def record(message, **fields):
    fixed = {"name": "trigger.node", "levelname": "INFO", "created": 86400.25, "msecs": 250}
    return logging.makeLogRecord({"msg": message, **fixed, **fields})


def failure(text):
    try:
        raise ValueError(text)
    except ValueError:
        return sys.exc_info()


def test_a_line_of_text_has_its_fields_before_the_message():
    entry = record("Attempt ended", run=12, task="two words", signal=None, request=object())

    assert Formatter("trigger", as_json=False).format(entry) == (
        '1970-01-02T00:00:00.250Z INFO trigger run=12 task="two words": Attempt ended'
    )


@pytest.mark.parametrize("as_json", [False, True])
def test_a_record_for_several_gives_the_lines_that_each_would(as_json):
    formatter = Formatter("trigger", as_json, secrets=["hunter2"])
    each = [{"run": 1, "task": "a\nb"}, {"run": 2, "task": "hunter2", "signal": None}]

    lines = formatter.format(record("Attempt ended", **{EACH: each})).split("\n")

    assert lines == [formatter.format(record("Attempt ended", **fields)) for fields in each]


def test_a_line_of_json_keeps_numbers_and_its_own_keys():
    assert json.loads(Formatter("web", as_json=True).format(record("Hi", run=12, role="x"))) == {
        "time": "1970-01-02T00:00:00.250Z",
        "level": "info",
        "role": "web",
        "logger": "trigger.node",
        "message": "Hi",
        "run": 12,
    }


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize("mark", BREAKS, ids=ascii)
def test_no_text_can_begin_a_line_or_steer_a_terminal(as_json, mark):
    text = f"oops{mark}{FORGED}"
    entry = record(text, task=text, exc_info=failure(text))

    first, *rest = Formatter("web", as_json).format(entry).split("\n")

    assert first.isprintable()
    assert bool(rest) != as_json
    assert all(line.startswith("    ") and line.isprintable() for line in rest)


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize(
    "form",
    ["mysql://u:{}@db/x", "redis://:a@{}@cache", "tw_{}", "/setup/{}", "/join/{}", "/reset/{}"],
)
def test_credentials_are_masked_everywhere(as_json, form):
    text = form.format("hunter2-" * 5) + " the-key"
    entry = record(text, task=text, exc_info=failure(text))

    line = Formatter("web", as_json, ["the-key"]).format(entry)

    assert "hunter2" not in line
    assert "the-key" not in line
    assert line.count("***") == 6


def test_a_long_message_is_cut():
    assert len(Formatter("web", False).format(record("x" * 10**6))) < LONGEST_TEXT + 100


def test_lines_that_nobody_reads_are_dropped_and_counted():
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb", buffering=0) as reader, os.fdopen(writing, "w") as writer:
        handler = Handler(writer, write_timeout=0.01)
        handler.setFormatter(Formatter("web", as_json=True))
        for _ in range(2000):
            handler.handle(record("x" * 1000))
        kept = reader.read(10**7).splitlines()
        handler.handle(record("Again"))
        notice, again = map(json.loads, reader.read(10**7).splitlines())

    assert len(kept) + notice["lines"] == 2000
    assert again["message"] == "Again"
