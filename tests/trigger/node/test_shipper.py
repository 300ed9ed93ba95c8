from contextlib import closing
from types import SimpleNamespace

from tests.support.domain import PaperNode, define, request_run
from tests.trigger.node.support import shipper_of
from tickwork.core.logs import log_tail
from trigger.node import shipper
from trigger.runner.journal import JournalWriter, Output


def test_a_shipper_pauses_only_once_it_has_caught_up(project, tmp_path, monkeypatch):
    pauses = []
    monkeypatch.setattr(shipper, "time", SimpleNamespace(sleep=pauses.append))
    monkeypatch.setattr(shipper, "BATCH_BYTES", 1500)
    request_run(define())
    [attempt] = PaperNode().claim()
    with closing(JournalWriter(tmp_path)) as journal:
        shipping = shipper_of(tmp_path)
        journal.write_output(Output(attempt.token, 1, 1, "job", 1, 0.0, "stdout", "", "one\n"))
        shipping.catch_up()
        for seq in range(2, 5):
            text = "x" * 999 + "\n"
            journal.write_output(Output(attempt.token, 1, 1, "job", seq, 0.0, "stdout", "", text))
    steps = [(shipping.step_and_pause(), len(pauses)) for _ in range(3)]
    assert steps == [(True, 0), (True, 1), (False, 1)]
    assert log_tail.measure(attempt.pk).lines == 4
