"""When an agent begins a long poll, and when it gives one up."""

import queue
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.support.waiting import wait_until
from tickwork.common.errors import Outage
from tickwork.protocol import AccessEnded
from tickwork.wire import LONGEST_WAIT, WaitReply
from trigger.node.link import News, Standing
from trigger.remote import link as link_module
from trigger.remote.link import RemoteLink


class Line:
    """A link, and a gateway whose waits end when the test says."""

    lease = 0.4

    def __init__(self):
        self.server = SimpleNamespace(breaks=0, check=lambda: None)
        self._waits, self._answers, self._rings = queue.Queue(), queue.Queue(), queue.Queue()
        self.link = RemoteLink(self)
        self.link.open(SimpleNamespace(ring=lambda: self._rings.put(1)), give_up=lambda: False)

    def wait(self, wait, interruption):
        self._waits.put((wait, interruption))
        wait_until(lambda: interruption.is_set or not self._answers.empty(), "an answer")
        answer = Outage("Interrupted.") if interruption.is_set else self._answers.get()
        if isinstance(answer, Exception):
            raise answer
        return answer

    def step(self, can_claim=True, **held):
        self.link.step(Standing(can_claim, True, lambda: held))

    def next_wait(self):
        wait, self.interruption = self._waits.get(timeout=30)
        return wait

    def answer(self, answer):
        self._answers.put(answer)

    def news(self):
        self._rings.get(timeout=30)
        return self.link.take_news()


@pytest.fixture
def line():
    with ExitStack() as exits:
        line = Line()
        exits.enter_context(line.link.session("session", lambda _: None))
        yield line


def test_the_next_wait_begins_once_the_node_has_acted_on_the_news(line):
    line.step()
    assert line.next_wait().claims
    line.answer(WaitReply())
    assert line.next_wait().held == {}

    line.answer(WaitReply(claim=True))
    assert line.news() == News(claim=True)
    line.step(a="running")

    assert line.next_wait().held == {"a": "running"}
    line.answer(AccessEnded("Revoked."))
    assert line.news() == News(reconcile=True)


def test_a_wait_is_given_up_only_if_it_could_miss_something(line, monkeypatch):
    line.step(can_claim=False, a="running")
    assert not line.next_wait().claims
    line.step(a="running")
    assert line.next_wait().claims

    line.step(can_claim=False, b="running")
    assert not line.interruption.is_set
    monkeypatch.setattr(link_module, "STALE_FOR", 0)
    line.step(can_claim=False, b="running")
    assert line.next_wait().held == {"b": "running"}

    line.server.breaks += 1
    line.step(can_claim=False, b="running")
    assert line.interruption.is_set


def test_waits_get_shorter_if_something_keeps_cutting_them(line, monkeypatch):
    monkeypatch.setattr(link_module, "CUT_AFTER", 0)
    line.step()
    asked = []
    for _ in range(3):
        asked.append(line.next_wait().seconds)
        line.answer(Outage("Cut."))

    assert asked[:2] == [LONGEST_WAIT] * 2
    assert asked[2] < LONGEST_WAIT / 2


def test_a_loop_that_learns_of_revoking_first_logs_no_traceback(line, caplog):
    line.link.backoff("Shipping logs").fail(AccessEnded("Revoked."))

    assert [(each.levelname, each.exc_info) for each in caplog.records] == [("WARNING", None)]
