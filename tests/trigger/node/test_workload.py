"""A node's attempts, when the gateway's answers are lost or stale."""

from types import SimpleNamespace

import pytest

from tests.support.domain import PaperNode, define, fresh, request_run
from tests.trigger.node.support import gateway_of, synced_clock
from tickwork.common.errors import Outage
from tickwork.common.loops import Backoff
from trigger.node.dispatcher import Dispatcher
from trigger.node.link import News
from trigger.node.transfers import Transfers
from trigger.node.workload import Workload
from trigger.runner.clock import lease_clock
from trigger.runner.protocol import Ended, Kill


class Bench:
    """A node of two slots whose runner is a list. `meddle` stands between it and its gateway."""

    def __init__(self, paper=None, adopted=()):
        self.paper = paper or PaperNode(slots=2)
        self.orders, self.requests = [], []
        self.gateway = gateway_of()
        self.meddle = self.gateway.sync
        hello = SimpleNamespace(tokens=adopted, runner_id=self.paper.session_id.incarnation)
        client = SimpleNamespace(hello=hello, send=lambda *orders: self.orders.extend(orders))
        transfers = Transfers(None, None, None)  # Its attempts have no files.
        self.workload = Workload(self, client, synced_clock(), transfers, prepare=lambda each: each)
        link = SimpleNamespace(backoff=lambda name: Backoff(name, longest_wait=0))
        self.dispatcher = Dispatcher(link, 2, self.workload)

    def sync(self, request):
        self.requests.append(request)
        return self.meddle(request)

    def step(self, **news):
        self.dispatcher.handle_news(News(**news))
        self.dispatcher.step(may_claim=True)

    @property
    def started(self):
        return [order.label.run for order in self.orders if hasattr(order, "label")]

    def end_all(self):
        now = lease_clock()
        for token in self.workload.held():
            ended = Ended(token=token, ending="exited", exit_code=0, started_at=now, ended_at=now)
            self.workload.handle_report(ended)


@pytest.fixture
def runs(project):
    task = define(concurrency=None)
    return [request_run(task).pk for _ in range(5)]


def test_an_attempt_is_killed_if_it_was_given_up_and_not_if_its_result_was_shipped(runs):
    paper = PaperNode()
    shipped, given_up = paper.claim(2)
    node = Bench(paper, adopted=[shipped.token, given_up.token])
    paper.finish(shipped)
    paper.finish(given_up, ending="lost")

    node.workload.sync(reconciles=True)

    assert node.orders == [Kill(token=given_up.token)]


def test_one_call_reports_and_claims_and_an_idle_node_makes_none(runs):
    node = Bench()
    node.step()
    node.requests.clear()
    for _ in range(5):
        node.end_all()
        node.step()

    assert node.started == runs
    assert [(len(each.results), each.room) for each in node.requests] == [(2, 2), (2, 2), (1, 2)]
    assert node.dispatcher.wait(may_claim=True) == float("inf")


def test_the_attempts_of_a_lost_answer_start_once(runs):
    def lose(request):
        node.gateway.sync(request)
        raise Outage("The answer was lost.")

    node = Bench()
    node.meddle = lose
    node.step()
    node.meddle = node.gateway.sync
    for _ in range(3):
        node.step(reconcile=True, claim=True)

    assert node.started == runs[:2]


def test_a_stale_answer_starts_nothing_and_acknowledges_nothing(runs):
    node, answers = Bench(), []
    node.meddle = lambda request: answers.append(node.gateway.sync(request)) or answers[-1]
    node.step()
    node.end_all()

    node.meddle = lambda _: answers[0]
    node.step()
    assert (node.started, node.workload.has_results) == (runs[:2], True)

    node.meddle = node.gateway.sync
    node.step()
    assert node.started == runs[:4]


def test_a_claim_that_always_fails_holds_up_no_result(runs):
    def refuse_claims(request):
        if request.room:
            raise RuntimeError("A fault in the claim.")
        return node.gateway.sync(request)

    node = Bench()
    node.step()
    attempts = list(node.paper.session_id.row.get().attempts.all())
    node.meddle = refuse_claims
    node.end_all()
    node.step()
    node.step()

    assert [fresh(attempt).state for attempt in attempts] == ["succeeded"] * 2
