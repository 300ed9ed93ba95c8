import io
from types import SimpleNamespace

import pytest

from tickwork.cli.remote.log_printer import LogPrinter
from tickwork.cli.terminal import coloured

WILD = "\x1b[31mred\x1b[K\x1b[0m\x1b]0;title\x07\x1b[2J\x9b\ta\r\n"


class Screen(io.TextIOWrapper):
    def __init__(self, is_terminal):
        super().__init__(io.BytesIO(), encoding="utf-8")
        self.isatty = lambda: is_terminal


@pytest.fixture(autouse=True)
def colour_terminal(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")


def printed(texts, *, is_terminal, runs=None):
    printer = LogPrinter(1, screen := Screen(is_terminal))
    for text, run in zip(texts, runs or [1] * len(texts), strict=True):
        printer.print(SimpleNamespace(run=run, attempt=1, step=f"step-{run}", text=text))
    return screen.buffer.getvalue().decode()


def test_a_pipe_gets_the_output_as_it_is():
    assert printed([WILD, "no newline"], is_terminal=False) == WILD + "no newline"


def test_a_terminal_gets_colours_and_no_other_sequence_wherever_a_chunk_ends():
    tame = "\x1b[31mred\x1b[0m\\x1b]0;title\\x07\\x1b[2J\\x9b\ta\r\n"

    for cut in range(len(WILD)):
        assert printed([WILD[:cut], WILD[cut:]], is_terminal=True) == tame


def test_no_color_takes_the_colours_out(monkeypatch):
    monkeypatch.setattr("sys.stdout", Screen(is_terminal=True))
    assert coloured("failed") == "\x1b[31mfailed\x1b[0m"

    monkeypatch.setenv("NO_COLOR", "1")

    assert coloured("failed") == "failed"
    assert "\x1b" not in printed([WILD], is_terminal=True)


def test_steps_do_not_share_a_line():
    text = printed(["a", "b\nc", "d\n"], is_terminal=False, runs=[2, 2, 3])

    assert text == "[step-2] ab\n[step-2] c\n[step-3] d\n"
