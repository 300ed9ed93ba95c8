import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trigger.runner.masking.masker import Masker, Source

SECRET = "hunter2-correct-horse"
KEY = "-----BEGIN KEY-----\nMIIEvQIBADANBgkq\nAB==\n-----END KEY-----\n"


def streamed(values, pieces):
    masker = Masker(values)
    shown = [masker.feed(Source("stdout"), piece) for piece in pieces]
    return "".join(shown) + "".join(text for _, text in masker.finish())


def masked_slowly(values, text):
    spans = [(i, i + len(v)) for i in range(len(text)) for v in values if text.startswith(v, i)]
    shown = ""
    for index, character in enumerate(text):
        if not any(start < index < end for start, end in spans):
            shown += "***" if any(start == index for start, _ in spans) else character
    return shown


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(st.text("ab", min_size=1, max_size=5), max_size=3),
    st.lists(st.text("ab.", max_size=8), max_size=8),
)
def test_the_result_is_the_same_wherever_the_reads_end(values, pieces):
    assert streamed(values, pieces) == masked_slowly(values, "".join(pieces))


@pytest.mark.parametrize("value", [SECRET, KEY.strip(), "é😀" * 40, "x"])
def test_a_value_is_masked_when_split_at_any_place(value):
    text = f"<{value}>"
    for cut in range(len(text)):
        assert streamed([value], [text[:cut], text[cut:]]) == "<***>"
    assert streamed([value], text) == "<***>"


@pytest.mark.parametrize(
    ("value", "printed", "shown"),
    [
        ("token\n", "[token]", "[***]"),
        ("a  b\nc", "a b c", "***"),
        ('p"ä', '{"p": "p\\"\\u00e4"}', '{"p": "***"}'),
        ("p@ss/1", "db://me:p%40ss%2F1@host", "db://me:***@host"),
        (KEY, "> MIIEvQIBADANBgkq\r\n", "> ***\r\n"),
        ('{\n"key": "123456"\n}', "{}\n", "{}\n"),
        (" \n", "a \nb", "a \nb"),
    ],
)
def test_the_common_ways_of_printing_a_value(value, printed, shown):
    assert streamed([value], [printed]) == shown


def test_only_a_possible_beginning_is_held_back():
    masker = Masker([f"\n{SECRET}", KEY])
    assert masker.feed(Source("stdout"), "hunter\n") == "hunter\n"
    assert masker.feed(Source("stdout"), "one\ntwo hunt") == "one\ntwo "
    assert masker.feed(Source("stderr"), "other\n") == "other\n"
    assert masker.feed(Source("stdout"), "ing\n") == "hunting\n"


def run(node, command=None, **options):
    ended = node.run(command, env={"S": SECRET}, masked=[SECRET], **options)
    journal = "".join(path.read_text() for path in node.folder.glob("journal/*.jsonl"))
    for part in (SECRET[:7], SECRET[-7:]):
        assert part not in journal + repr(node.reports)
    return ended


def test_both_streams_are_masked_to_their_very_end(node):
    ended = run(node, 'echo "a $S b"; printf %s "$S" >&2; printf hunt')
    assert node.log(ended.token, "stdout") == "a *** b\nhunt"
    assert node.log(ended.token, "stderr") == "***"


def test_lines_are_live_while_half_a_secret_waits_for_its_rest(node):
    wait = 'until [ -e "$SHARED/go" ]; do sleep 0.02; done'
    command = f"printf 'ready\\nhunter2-'; echo aside >&2; {wait}; echo correct-horse"
    token = node.start(command, masked=[SECRET])
    node.wait_for_log(token, "ready\n")
    node.wait_for_log(token, "aside\n")
    (node.shared / "go").touch()
    node.ended(token)
    assert node.log(token, "stdout") == "ready\n***\n"


def test_the_cap_cuts_no_secret_in_two(node):
    ended = run(node, 'yes "$S" | head -n 20000', max_log=1030)
    assert set(node.log(ended.token, "stdout")) == set("*\n")


def test_the_sdk_cuts_no_secret_in_two(node):
    job = """
import logging, os, threading
from tickwork import sdk
secret = os.environ["S"]
threading.current_thread().name = "t" * 54 + secret
logging.basicConfig(handlers=[sdk.LogHandler()], format="%(message)s")
logging.error(f"{secret} " * 400)
sdk.progress(0.5, note=secret + "." * 169 + secret)
"""
    ended = run(node, script=node.script("job.py", job))
    assert node.log(ended.token) == "*** " * 400 + "\n"
    assert ended.progress_note == "***" + "." * 169 + "***"


def test_pieces_from_processes_with_one_thread_name_may_interleave(node):
    pieces = itertools.product((SECRET[:9], SECRET[9:]), (1, 2))
    lines = "".join(f'log ["main", "{text}", {process}]\n' for text, process in pieces)
    ended = run(node, 'cat > "$TICKWORK_CONTROL"', stdin=lines)
    assert node.log(ended.token) == "******"


def test_a_start_error_is_masked(node):
    assert "/missing/***:" in run(node, "true", workdir=f"/missing/{SECRET}").error
