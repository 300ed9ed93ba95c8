from datetime import timedelta

from tests.support.domain import PaperNode, define, fresh
from tickwork.core.planning import planning


def test_a_due_time_becomes_a_run_that_is_claimed_and_ends(project):
    task = define(every=60)
    due = task.next_at
    node = PaperNode()

    planning.plan_due(due)
    [attempt] = node.claim(now=due)
    node.finish(attempt, now=due + timedelta(seconds=1))

    run = task.runs.get()
    assert (run.state, run.cause, run.due_at) == ("succeeded", "exit_code", due)
    assert fresh(task).next_at == due + timedelta(seconds=60)
