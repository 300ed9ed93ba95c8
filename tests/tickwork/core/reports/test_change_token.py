from datetime import timedelta

from tests.support.domain import PaperNode, define, request_run
from tests.webui.pages.support import write_log
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import tasks
from tickwork.core.gateway import nodes
from tickwork.core.models import Attempt, Node
from tickwork.core.planning import hold
from tickwork.core.reports import change_token
from tickwork.core.runs import control


def test_the_token_changes_with_every_event_but_not_with_a_heartbeat(project):
    node = PaperNode(now=database_now() + timedelta(hours=1))
    task = define(every="1h")
    run = request_run(task)
    changes = {
        "claim": node.claim,
        "progress": lambda: Attempt.objects.update(progress=0.5),
        "signal": lambda: control.pause(run.pk, by="ada"),
        "result": lambda: node.finish(run.attempts.get(), log_chunks=1),
        "last output": lambda: write_log(run.attempts.get(), "bye\n"),
        "whole run": lambda: (request_run(task), node.finish(node.claim()[0])),
        "edit": lambda: define(every="2h"),
        "deletion": lambda: tasks.delete(project, "job", by="ada", now=database_now()),
        "drain": lambda: nodes.set_drained("node-1", True),
        "move": lambda: nodes.move("node-1", ["gpu"], by="ada"),
        "hold": lambda: hold.hold(by="ada"),
        "silence": lambda: Node.objects.update(beat_at=database_now() - timedelta(hours=1)),
    }
    before = change_token.take(project)
    later = database_now() + timedelta(hours=2)
    nodes.beat(node.session_id, redis_id="", now=later, load_average=2.5)
    assert change_token.take(project) == before

    for name, change in changes.items():
        change()
        assert change_token.take(project) != before, name
        before = change_token.take(project)


def test_a_run_that_executes_has_a_token_that_other_runs_leave_alone(project):
    node = PaperNode(now=database_now() + timedelta(hours=1))
    run, other = request_run(define()), define("other")

    def token():
        return change_token.take(project).of_run(run.pk)

    assert token() == change_token.take(project).text  # Why it waits depends on the others.
    [attempt] = node.claim()
    before = token()
    request_run(other)
    node.finish(*node.claim())
    write_log(attempt, "hello\n")
    assert token() == before

    changes = {
        "progress": lambda: Attempt.objects.update(progress=0.5),
        "signal": lambda: control.pause(run.pk, by="ada"),
        "edit": lambda: define(every="2h"),
        "hold": lambda: hold.hold(by="ada"),
        "silence": lambda: Node.objects.update(beat_at=database_now() - timedelta(hours=1)),
        "result": lambda: node.finish(attempt, log_chunks=1),
    }
    for name, change in changes.items():
        change()
        assert token() != before, name
        before = token()


def test_a_late_result_changes_the_token_of_its_run_while_a_retry_executes(project):
    node, other = PaperNode(), PaperNode("node-2")
    run = request_run(define(retries=1, retry_delay=0))
    [lost] = node.claim()
    node.finish(lost, ending="lost")
    assert other.claim()
    before = change_token.take(project).of_run(run.pk)

    node.finish(lost)

    assert run.attempts.get(number=1).late_result
    assert change_token.take(project).of_run(run.pk) != before
