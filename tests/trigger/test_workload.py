from types import SimpleNamespace

from tests.support.domain import PaperNode, define, request_run
from tickwork.core.db.clock import SyncedClock
from trigger.runner.clock import lease_clock
from trigger.runner.protocol import Kill
from trigger.workload import Workload


def test_an_attempt_is_killed_if_it_was_given_up_and_not_if_its_result_was_shipped(project):
    node, task, sent = PaperNode(), define(concurrency=None), []
    request_run(task), request_run(task)
    shipped, given_up = node.claim()
    hello = SimpleNamespace(tokens=[shipped.token, given_up.token])
    workload = Workload(
        SimpleNamespace(hello=hello, send=sent.append), SyncedClock(lease_clock), None
    )
    node.finish(shipped)
    node.finish(given_up, ending="lost")

    workload.reconcile(node.session_id)

    assert sent == [Kill(token=given_up.token)]
