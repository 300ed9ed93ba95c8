from datetime import datetime

import pytest

from tests.support.domain import fresh
from tests.tickwork.core.support import DAY, START, at, claimed, define, plan, request_run, start
from tickwork.common.errors import Conflict, Invalid, NotFound
from tickwork.core.definitions import tasks
from tickwork.core.models import Run
from tickwork.core.submitting import requests
from tickwork.core.submitting.requests import RunRequest
from tickwork.spec.values import validate


@pytest.fixture
def ask(project):
    def ask(key, name="job", now=START, **options):
        return requests.run_now(project, name, RunRequest(**options), by="ann", now=now, key=key)

    define()
    return ask


@pytest.mark.parametrize("overlap", ["skip", "queue", "replace"])
def test_requested_runs_always_queue(node, overlap):
    task = define(overlap=overlap, max_queued=1, max_runs=0)
    attempt = start(node, task)
    runs = [request_run(task) for _ in range(3)]
    assert {fresh(run).state for run in runs} == {"queued"}
    assert fresh(attempt.run).wanted == "running"


@pytest.mark.parametrize(
    ("not_before", "due"),
    [(at(60), 60), (datetime.fromisoformat("2030-01-01T00:01"), 60), (at(-60), 0)],
)
def test_a_run_is_due_at_its_not_before_but_never_in_the_past(ask, not_before, due):
    assert fresh(ask(None, not_before=not_before)[0]).due_at == at(due)


@pytest.mark.parametrize("body", [{"priority": 10}, {"not_before": "soon"}, {"prio": 1}])
def test_a_bad_request_is_refused_on_its_field(body):
    with pytest.raises(Invalid) as refusal:
        validate(RunRequest, body)
    assert refusal.value.problems.keys() == body.keys()


def test_an_unknown_task_is_not_found_and_uses_up_no_key(ask):
    with pytest.raises(NotFound):
        ask("key", name="other")
    assert ask("key")[1]


def test_a_key_queues_one_run(ask):
    run, is_new = ask("key", priority=7)
    assert is_new
    assert ask("key", priority=7, now=at(5)) == (run, False)
    assert ask("KEY", priority=7)[1]
    assert Run.objects.count() == 2


@pytest.mark.parametrize("other", [{"priority": 1}, {"name": "other"}])
def test_a_key_is_refused_for_a_different_request(ask, other):
    define("other")
    ask("key")
    with pytest.raises(Invalid, match="different request"):
        ask("key", **other)
    assert Run.objects.count() == 1


@pytest.mark.parametrize("key", ["", "k" * 256])
def test_a_key_of_a_bad_length_is_refused(ask, key):
    with pytest.raises(Invalid, match="Idempotency-Key"):
        ask(key)


def test_a_repeat_gets_its_run_even_after_the_task_was_deleted(ask, project):
    run, _ = ask("key")
    tasks.delete(project, "job", by="bob", now=at(1))
    assert ask("key", now=at(2)) == (run, False)


def test_a_key_is_kept_for_seven_days(ask):
    run, _ = ask("key")
    assert ask("key", now=at(7 * DAY - 1)) == (run, False)
    later, is_new = ask("key", now=at(7 * DAY))
    assert is_new
    assert ask("key", now=at(7 * DAY + 1)) == (later, False)


def test_a_rerun_has_the_old_due_time_and_the_new_definition(node):
    task = define(every=10)
    plan(10)
    [attempt] = node.claim(now=at(10))
    with pytest.raises(Conflict, match="not finished"):
        requests.rerun(attempt.run_id, by="ann", now=at(11))
    node.finish(attempt, exit_code=1, now=at(12))
    define(every=10, command="mended", now=at(13))

    again, _ = requests.rerun(attempt.run_id, by="ann", now=at(14), key="key")

    assert requests.rerun(attempt.run_id, by="ann", now=at(15), key="key") == (again, False)
    assert claimed(node) == [again]
    assert (again.due_at, again.definition.spec.command) == (at(10), "mended")
    assert fresh(task).runs_planned == 1


def test_a_deleted_tasks_run_cannot_be_repeated(project):
    run = request_run(define())
    tasks.delete(project, "job", by="ann", now=at(1))
    with pytest.raises(Conflict, match="deleted"):
        requests.rerun(run.pk, by="ann", now=at(2))
